//! Recognising keys and tokens, and masking them in text that leaves the private state folder.

mod environment;
mod key_lines;
mod rules;

use std::borrow::Cow;
use std::ops::Range;

pub use environment::secret_values;
pub use rules::{FoundSecret, find};

const MASK: &str = "[masked]";

/// The text without known tokens, private keys, passwords in URLs and the values of this process's secret-looking
/// variables. A log may be given in pieces, if they are cut between lines.
pub fn mask(text: &str) -> Cow<'_, str> {
    mask_with(text, secret_values())
}

fn mask_with<'a>(text: &'a str, values: &[String]) -> Cow<'a, str> {
    let mut spans: Vec<Range<usize>> = find(text).into_iter().map(|secret| secret.span).collect();
    spans.extend(rules::passwords(text));
    spans.extend(key_lines::find(text));
    for value in values {
        spans.extend(text.match_indices(value).map(|(start, _)| start..start + value.len()));
    }
    if spans.is_empty() {
        return text.into();
    }
    spans.sort_by_key(|span| span.start);
    let (mut masked, mut done) = (String::with_capacity(text.len()), 0);
    for span in spans {
        if span.start >= done {
            masked += &text[done..span.start];
            masked += MASK;
        }
        done = done.max(span.end);
    }
    (masked + &text[done..]).into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_values_of_secret_looking_variables() {
        let masked = |name: &str, value: &str| {
            mask_with(&format!("<{value}>"), &environment::secrets_in(name, value)) == "<[masked]>"
        };
        for name in ["DEPLOY_TOKEN", "PGPASSWORD", "api_key", "AWS_SECRET_ACCESS_KEY", "DB_PASS", "APP_CREDENTIALS"] {
            assert!(masked(name, "/r4nd0m/value"), "{name}");
        }
        for name in ["KEYBOARD", "GIT_AUTHOR_EMAIL", "PWD", "SSH_AUTH_SOCK", "TOKEN_FILE", "GIT_CONFIG_KEY_0"] {
            assert!(!masked(name, "r4nd0m-value"), "{name}");
        }
        for value in ["true", "00000000", "postgres", "/etc/app/key.json", "~/key.json"] {
            assert!(!masked("APP_SECRET", value), "{value}");
        }
    }

    #[test]
    fn values_that_overlap_leave_nothing_of_either() {
        assert_eq!(mask_with("é abcdefghij é", &["abcdefgh".into(), "cdefghij".into()]), "é [masked] é");
    }
}
