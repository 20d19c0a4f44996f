//! The shapes of well-known keys and tokens. A pattern is compiled only once a text holds one of its keywords.

use std::ops::Range;
use std::sync::OnceLock;

use regex::bytes::{Regex, RegexBuilder};

use super::key_lines::holds_key_material;

pub struct FoundSecret {
    /// `a GitHub token`.
    pub kind: &'static str,
    pub span: Range<usize>,
}

struct Rule {
    kind: &'static str,
    keywords: &'static [&'static str],
    /// The secret is its first group, or else the whole match.
    pattern: &'static str,
    compiled: OnceLock<Regex>,
}

const fn rule(kind: &'static str, keywords: &'static [&'static str], pattern: &'static str) -> Rule {
    Rule { kind, keywords, pattern, compiled: OnceLock::new() }
}

#[rustfmt::skip]
static TOKENS: [Rule; 29] = [
    rule("a GitHub token", &["ghp_", "gho_", "ghu_", "ghs_", "ghr_"], r"gh[pousr]_[A-Za-z0-9]{36,}"),
    rule("a GitHub token", &["github_pat_"], r"github_pat_\w{60,}"),
    rule("a GitLab token", &["glpat-", "glptt-", "glrt-", "gldt-"], r"gl(?:pat|ptt|rt|dt)-[\w-]{20,}(?:\.\w+)*"),
    rule("an AWS key", &["AKIA", "ASIA"], r"\b(?:AKIA|ASIA)[A-Z2-7]{16}\b"),
    rule("an AWS key", &["secret_access_key", "SECRET_ACCESS_KEY", "ecretAccessKey"], r#"(?i:secret_?access_?key)["' ]*[=:]["' ]*([A-Za-z0-9+/]{40,})"#),
    rule("an Azure key", &["AccountKey=", "SharedAccessKey="], r"(?:Account|SharedAccess)Key=([A-Za-z0-9+/]{42,}=*)"),
    rule("a Google key", &["AIza"], r"\bAIza[\w-]{35,}"),
    rule("a Google token", &["GOCSPX-", "ya29."], r"\b(?:GOCSPX-|ya29\.)[\w-]{28,}"),
    rule("an Anthropic key", &["sk-ant-"], r"sk-ant-[a-z]+\d\d-[\w-]{40,}"),
    rule("an OpenAI key", &["sk-proj-", "sk-svcacct-", "sk-admin-"], r"sk-(?:proj|svcacct|admin)-[\w-]{40,}"),
    rule("an OpenAI key", &["T3BlbkFJ"], r"sk-[A-Za-z0-9]{20}T3BlbkFJ[A-Za-z0-9]{20}"),
    rule("an OpenRouter key", &["sk-or-v1-"], r"sk-or-v1-[a-f0-9]{64}"),
    rule("a Groq key", &["gsk_"], r"\bgsk_[A-Za-z0-9]{48,}"),
    rule("an xAI key", &["xai-"], r"\bxai-[A-Za-z0-9]{70,}"),
    rule("a Hugging Face token", &["hf_"], r"\bhf_[A-Za-z0-9]{34,}"),
    rule("a Slack token", &["xox", "xapp-"], r"\b(?:xox[abeprs]|xapp)-\d+-[A-Za-z0-9-]{20,}"),
    rule("a Slack webhook", &["hooks.slack.com"], r"hooks\.slack\.com/(?:services|workflows|triggers)/[A-Z0-9/]+/([A-Za-z0-9]{23,})"),
    rule("a Discord webhook", &["/api/webhooks/"], r"discord(?:app)?\.com/api/webhooks/\d+/([\w-]{60,})"),
    rule("a Telegram token", &[":AA"], r"\d{8,10}:AA[\w-]{33}"),
    rule("a Stripe key", &["k_live_", "whsec_"], r"\b(?:[sr]k_live|whsec)_[A-Za-z0-9]{24,}"),
    rule("a SendGrid key", &["SG."], r"\bSG\.[\w-]{22}\.[\w-]{43}"),
    rule("a Shopify token", &["shpat_", "shpca_", "shppa_", "shpss_"], r"shp(?:at|ca|pa|ss)_[a-fA-F0-9]{32}"),
    rule("an npm token", &["npm_"], r"\bnpm_[A-Za-z0-9]{36,}"),
    rule("a PyPI token", &["pypi-AgE"], r"pypi-AgE[\w-]{50,}"),
    rule("a RubyGems key", &["rubygems_"], r"rubygems_[a-f0-9]{48}"),
    rule("a Docker token", &["dckr_pat_"], r"dckr_pat_[\w-]{27,}"),
    rule("a DigitalOcean token", &["_v1_"], r"\bdo[opr]_v1_[a-f0-9]{64}"),
    rule("a Vault token", &["hvs.", "hvb."], r"\bhv[sb]\.[\w-]{90,}"),
    rule("an age key", &["AGE-SECRET-KEY-1"], r"AGE-SECRET-KEY-1[A-Z0-9]{58}"),
];

static PRIVATE_KEY: Rule = rule(
    "a private key",
    &["PRIVATE KEY"],
    r"-----BEGIN [A-Z0-9 ]*PRIVATE KEY(?: BLOCK)?-----\s*((?:[^-]|-[^-])*?)\s*-*-----END ",
);

/// Source code is full of harmless examples of these, so they are masked and do not keep work from landing.
#[rustfmt::skip]
static PASSWORDS: [Rule; 3] = [
    rule("a password in a URL", &["://"], r#"://[^\s:/@"']*:([^\s/?#"']+)@"#),
    rule("a JSON web token", &["eyJ"], r"\beyJ[\w-]{10,}\.eyJ[\w-]{10,}\.[\w-]{10,}"),
    rule("an authorization header", &["uthorization", "UTHORIZATION"], r#"(?i:authorization["']?: *["']?(?:bearer|basic|token)) +([\w.~+/=-]{16,})"#),
];

impl Rule {
    fn spans(&self, text: &str) -> Vec<Range<usize>> {
        if !self.keywords.iter().any(|keyword| text.contains(keyword)) {
            return Vec::new();
        }
        // Without Unicode classes a pattern compiles in a fraction of the time.
        let compile = || RegexBuilder::new(self.pattern).unicode(false).build().expect("the rules are valid");
        let matches = self.compiled.get_or_init(compile).captures_iter(text.as_bytes());
        matches.map(|groups| groups.get(1).unwrap_or(groups.get_match()).range()).collect()
    }
}

/// The keys and tokens whose shape leaves little doubt.
pub fn find(text: &str) -> Vec<FoundSecret> {
    let mut found = Vec::new();
    for rule in &TOKENS {
        let spans = rule.spans(text).into_iter().filter(|span| !is_placeholder(&text[span.clone()]));
        found.extend(spans.map(|span| FoundSecret { kind: rule.kind, span }));
    }
    let keys = PRIVATE_KEY.spans(text).into_iter().filter(|span| holds_key_material(&text[span.clone()]));
    found.extend(keys.map(|span| FoundSecret { kind: PRIVATE_KEY.kind, span }));
    found
}

pub fn passwords(text: &str) -> impl Iterator<Item = Range<usize>> {
    PASSWORDS.iter().flat_map(|rule| rule.spans(text))
}

/// Manuals show tokens that say `EXAMPLE` or end in a row of one character.
fn is_placeholder(token: &str) -> bool {
    let end = &token.as_bytes()[token.len().saturating_sub(8)..];
    token.contains("EXAMPLE") || end.iter().all(|byte| *byte == end[0])
}
