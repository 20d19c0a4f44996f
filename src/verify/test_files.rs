//! Telling a test file by its path.

use std::path::Path;
use std::sync::LazyLock;

use regex::Regex;

/// Whether a path, relative to the project, is a test or lies in a folder of tests, as their helpers and data do.
pub fn is_test_file(path: &Path) -> bool {
    static TEST: LazyLock<Regex> = LazyLock::new(|| {
        let pattern = r"(?x)
            (^|/) ( [Tt]ests? | spec | e2e | cypress | testdata | __tests__ | __snapshots__ | __mocks__
                  | (android|integration|unit)Test | (unit|integration|e2e)[_-]tests? | [^/]+\.(Unit|Integration)?Tests ) /
            | (^|/) ( test_[^/]*\.(py|rb|c|cc|cpp|sh|lua) | (tests?|conftest)\.py | tests?\.(rs|[cm]?[jt]s) ) $
            | [._-] (test|spec|e2e|cy) \.[cm]?[jt]sx? $
            | _(tests?|unittest) \.(py|go|rs|rb|exs|dart|c|cc|cpp|sh|clj|zig) $
            | _spec\.(rb|lua) $
            | [a-z0-9] (Tests?|IT) \.(java|kt|scala|groovy|cs|fs|php|swift) $
            | [a-z0-9] Spec \.(scala|groovy|hs) $
            | \.bats $";
        Regex::new(pattern).unwrap()
    });
    TEST.is_match(&path.to_string_lossy())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tests_are_told_from_the_code_that_they_test() {
        let tests = "tests/data/a.json pkg/test_a.py a_test.go src/a.test.tsx web/__tests__/a.js src/a/tests.rs \
                     src/test/java/A.java PayTest.kt spec/a_spec.rb Shop.Tests/A.cs conftest.py e2e/pay.ts a.spec.mjs";
        for path in tests.split(' ') {
            assert!(is_test_file(Path::new(path)), "{path}");
        }
        for path in
            "src/latest.py contest/a.go src/testing.rs Latest.java docs/test.md attest.js api.spec.yaml".split(' ')
        {
            assert!(!is_test_file(Path::new(path)), "{path}");
        }
    }
}
