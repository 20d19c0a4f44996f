//! The values of secret-looking environment variables.

use std::env;
use std::sync::LazyLock;

/// Masking a shorter value would garble ordinary text.
const SHORTEST: usize = 8;
/// A word of the name ends in one of these, as in `PGPASSWORD`.
const SECRET_ENDINGS: [&str; 8] =
    ["TOKEN", "SECRET", "PASSWORD", "PASSWD", "PASSPHRASE", "CREDENTIAL", "APIKEY", "COOKIE"];
const SECRET_WORDS: [&str; 5] = ["KEY", "PASS", "PWD", "PAT", "AUTH"];
/// A name that ends in one of these says something about a secret, and does not hold it.
const DESCRIPTIONS: [&str; 14] = [
    "FILE", "PATH", "DIR", "SOCK", "NAME", "USER", "USERNAME", "TYPE", "MODE", "METHOD", "HELPER", "HOST", "URL", "URI",
];
const TRIVIAL: [&str; 9] =
    ["password", "changeme", "postgres", "disabled", "required", "undefined", "localhost", "development", "production"];

pub fn secret_values() -> &'static [String] {
    static VALUES: LazyLock<Vec<String>> = LazyLock::new(|| {
        let variables = env::vars_os();
        variables.flat_map(|(name, value)| secrets_in(&name.to_string_lossy(), &value.to_string_lossy())).collect()
    });
    &VALUES
}

/// Each line of a value counts alone, because a log may indent the lines or be cut between them.
pub fn secrets_in(name: &str, value: &str) -> Vec<String> {
    if !looks_secret(name) {
        return Vec::new();
    }
    value.lines().map(str::trim).filter(|line| !is_trivial(line) && !is_path(line)).map(Into::into).collect()
}

fn looks_secret(name: &str) -> bool {
    let name = name.to_ascii_uppercase();
    let words: Vec<&str> = name.split(['_', '-', '.']).collect();
    let is_secret = |word: &&str| {
        let singular = word.strip_suffix('S').unwrap_or(word);
        let ends_like_one = SECRET_ENDINGS.iter().any(|ending| singular.ends_with(ending));
        ends_like_one || SECRET_WORDS.contains(word) || SECRET_WORDS.contains(&singular)
    };
    // The shell's `PWD` is a folder, and git's `GIT_CONFIG_KEY_0` is the name of a setting.
    let is_known = name == "PWD" || name.starts_with("GIT_CONFIG_KEY_");
    !is_known && words.iter().any(is_secret) && !words.last().is_some_and(|last| DESCRIPTIONS.contains(last))
}

fn is_trivial(value: &str) -> bool {
    value.len() < SHORTEST
        || value.bytes().all(|byte| byte == value.as_bytes()[0])
        || TRIVIAL.iter().any(|word| value.eq_ignore_ascii_case(word))
}

/// A key in base 64 may begin with a slash too, so the first folder of an absolute path has to be a plain word.
fn is_path(value: &str) -> bool {
    let first_folder = value.strip_prefix('/').and_then(|rest| rest.split_once('/'));
    let is_word = |folder: &str| folder.len() >= 3 && folder.bytes().skip(1).all(|byte| byte.is_ascii_lowercase());
    ["~/", "./", "../"].iter().any(|start| value.starts_with(start))
        || first_folder.is_some_and(|(folder, _)| is_word(folder))
}
