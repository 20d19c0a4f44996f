//! What is masked by its shape.

use swarmdeck::secrets::mask;

use super::{BASE_62, github_token, private_key, random_text};

#[test]
fn tokens_go_and_the_rest_of_the_line_stays() {
    let token = |start: [&str; 2], length| start.concat() + &random_text(1, BASE_62, length);
    for token in [
        github_token(1),
        ["AK", "IA", &random_text(1, "ABCDEFGHIJKLMNOPQRSTUVWXYZ234567", 16)].concat(),
        token(["github", "_pat_"], 82),
        token(["gl", "pat-"], 20),
        token(["sk-", "ant-api03-"], 95),
        token(["sk-", "proj-"], 120),
        token(["AI", "za"], 35),
        token(["xo", "xb-1234567890-"], 24),
        token(["sk_", "live_"], 24),
        token(["np", "m_"], 36),
    ] {
        assert_eq!(mask(&format!("é cannot log in with {token}, twice")), "é cannot log in with [masked], twice");
    }
    assert_eq!(mask("postgres://app:s3@crét@db/app"), "postgres://app:[masked]@db/app");
}

#[test]
fn ordinary_text_stays() {
    let (hash, placeholder) = (random_text(1, "0123456789abcdef", 64), ["gh", "p_", &"x".repeat(36)].concat());
    let text = format!("{hash}\n{placeholder}\nhttp://localhost:3000/@vite\nssh://git@host/a\nnpm_config_cache\n");
    assert_eq!(mask(&text), text);
}

#[test]
fn a_private_key_wherever_the_log_is_cut() {
    let log = format!("loading\n{}failed\n", private_key());
    let lines: Vec<&str> = log.split_inclusive('\n').collect();
    for cut in 0..lines.len() {
        let masked = format!("{}{}", mask(&lines[..cut].concat()), mask(&lines[cut..].concat()));
        assert!(lines[2..6].iter().all(|line| !masked.contains(line.trim())), "{masked}");
        assert!(masked.starts_with("loading\n") && masked.ends_with("\nfailed\n"), "{masked}");
    }
}
