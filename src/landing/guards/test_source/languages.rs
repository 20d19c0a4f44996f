//! How each language declares, skips and singles out tests.

use std::sync::LazyLock;

use regex::Regex;

/// Patterns for a statement: a line without its indentation, with the attributes above it in front.
pub struct Language {
    /// Comments, as the group `comment`, and the strings in which nothing is a comment or a test.
    pub comments_and_strings: Regex,
    /// The first group that matches is the test's name.
    pub test: Regex,
    /// Skips the test that it declares or stands in, or the group of tests that it opens.
    pub skip: Regex,
    /// Outside a test, skips all tests of the file.
    pub skip_file: Regex,
    pub focus: Regex,
    pub assertion: Regex,
}

const NEVER: &str = r"[^\s\S]";
const C_COMMENTS: &str = r"(?<comment>//[^\n]*|/\*(?s:.*?)(?:\*/|\z))";
const HASH_COMMENTS: &str = r"(?<comment>(?m:^|[ \t])#[^\n]*)";
/// A string that is not closed ends with its line, so that a stray quote does no harm.
const STRINGS: &str = r#""(?:\\(?s:.)|[^"\\\n])*"?|'(?:\\(?s:.)|[^'\\\n])*'?"#;
const TRIPLE_QUOTES: &str = r#""""(?s:.*?)(?:"""|\z)"#;
/// A title in any quotes, or else the rest of the line.
const TITLE: &str = r#"(?:"((?:\\.|[^"\\])*)"|'((?:\\.|[^'\\])*)'|`([^`]*)`|(.*))"#;

fn regex(pattern: &str) -> Regex {
    Regex::new(pattern).expect("the patterns are valid")
}

static RUST: LazyLock<Language> = LazyLock::new(|| Language {
    comments_and_strings: regex(&format!(
        r###"{C_COMMENTS}|r##"(?s:.*?)(?:"##|\z)|r#"(?s:.*?)(?:"#|\z)|(?-u:\b)r"[^"]*"?|"(?:\\(?s:.)|[^"\\])*"?|'(?:\\.|[^'\\])'"###
    )),
    test: regex(r"#\[(?:(?:\w+::)*(?:test|rstest|test_case|quickcheck|wasm_bindgen_test))[\](].*?fn (\w+)"),
    skip: regex(r"#\[(?:ignore|cfg_attr\(.*[ ,]ignore|cfg\((?:any\(\)|false|FALSE|not\(test\))\))"),
    skip_file: regex(r"^#!\[cfg\((?:any\(\)|false|FALSE|not\(test\))\)"),
    focus: regex(NEVER),
    assertion: regex(r"assert\w*(?:!|\()|#\[should_panic"),
});

static PYTHON: LazyLock<Language> = LazyLock::new(|| Language {
    comments_and_strings: regex(&format!(r"{HASH_COMMENTS}|{TRIPLE_QUOTES}|'''(?s:.*?)(?:'''|\z)|{STRINGS}")),
    test: regex(r"(?:^|^@.* )(?:async )?def (test\w*)"),
    skip: regex(
        r"@(?:\w+\.)*(?:skip\w*|xfail|expectedFailure)|^(?:pytest\.(?:skip|xfail)|self\.skipTest|raise (?:\w+\.)?SkipTest)",
    ),
    skip_file: regex(r"^pytestmark *=.*(?:skip|xfail)|^pytest\.skip\(.*allow_module_level|^__test__ *= *False"),
    focus: regex(NEVER),
    assertion: regex(r"^assert[ (]|\.assert\w*\(|^assert_\w+\(|pytest\.(?:raises|warns)\("),
});

static JAVASCRIPT: LazyLock<Language> = LazyLock::new(|| Language {
    // An escaped character outside a string is part of a regular expression.
    comments_and_strings: regex(&format!(r"{C_COMMENTS}|\\.|{STRINGS}|`(?:\\(?s:.)|[^`\\])*`?")),
    test: regex(&format!(
        r"^(?:await )?(?:Deno\.|t\.)?(?:[xf]?it|x?test|specify)(?:\.(?:skip|only|todo|each|for|concurrent|sequential|serial|failing|fails|fixme|skipIf|runIf))*(?:<.*>)?[(`] *{TITLE}"
    )),
    skip: regex(
        r"^(?:x(?:it|test|describe|context)\(|(?:it|test|describe|context|suite|this|t|ctx)(?:\.\w+)*\.(?:skip|skipIf|runIf|todo|fixme|failing|fails)[(.`])|^(?:it|test|describe|suite)\(.*\{ *(?:skip|todo): *[^f ]",
    ),
    skip_file: regex(r"^test\.(?:skip|fixme)\((?:true|\))"),
    focus: regex(r"^(?:(?:it|test|describe|context|suite)(?:\.\w+)*\.only[(.`]|f(?:it|describe)\()"),
    assertion: regex(r"(?:^|[^\w.])(?:expect\w*|assert\w*)[(.<]|\.should[.(]|\.expect\(|^t\.\w+\("),
});

static GO: LazyLock<Language> = LazyLock::new(|| Language {
    // A build constraint is no comment.
    comments_and_strings: regex(&format!(r"//go:build[^\n]*|{C_COMMENTS}|{STRINGS}|`[^`]*`?")),
    test: regex(r"^func (?:\([^)]*\) )?((?:Test|Fuzz)\w*)\((?:\)|\w+ \*testing\.[TF]\))"),
    skip: regex(r"\.Skip(?:f|Now)?\("),
    skip_file: regex(r"^//go:build (?:ignore|never|skip)"),
    focus: regex(NEVER),
    assertion: regex(r"(?:assert|require)\w*[.(]|^if .*(?:want|expect|got)|^t\.(?:Error|Fatal)"),
});

static JAVA: LazyLock<Language> = LazyLock::new(|| Language {
    comments_and_strings: regex(&format!("{C_COMMENTS}|{TRIPLE_QUOTES}|{STRINGS}")),
    test: regex(
        r"@(?:\w+\.)*(?:Test|ParameterizedTest|RepeatedTest|TestFactory)[ (](?:.*? )?(?:void|fun|\w+<.*>) (`[^`]+`|\w+) *\(|^public void (test\w+)\(\)",
    ),
    skip: regex(
        r"@(?:\w+\.)*(?:Disabled\w*|Ignore)[ (]|@Test\(.*enabled *= *false|^(?:\w+\.)?assume(?:True\(false|False\(true)",
    ),
    skip_file: regex(NEVER),
    focus: regex(NEVER),
    assertion: regex(r"assert\w*[ (<]|verify\(| should[A-Z]"),
});

static RUBY: LazyLock<Language> = LazyLock::new(|| Language {
    comments_and_strings: regex(&format!(r"(?<comment>(?m:^|[ \t])#[^\n]*|(?ms:^=begin.*?(?:^=end|\z)))|{STRINGS}")),
    test: regex(&format!(r"^def (test_\w+)|^(?:[xf]?(?:it|specify|scenario)|test)[ (] *{TITLE}")),
    skip: regex(r"^(?:x(?:it|specify|scenario|describe|context)|skip|pending)(?:[ (]|$)|, *(?::skip|skip:).* do$"),
    skip_file: regex(NEVER),
    focus: regex(r"^f(?:it|describe|context)[ (]|, *(?::focus|focus: true).* do$"),
    assertion: regex(r"^(?:assert|refute)|expect[ (]|is_expected|\.(?:must|wont)_|\.should"),
});

static SHELL: LazyLock<Language> = LazyLock::new(|| Language {
    comments_and_strings: regex(&format!("{HASH_COMMENTS}|{STRINGS}")),
    test: regex(&format!(r"^(?:function +)?(test\w+) *\(\)|^(?:@test|test_expect_success) +{TITLE}")),
    skip: regex(r"^(?:skip|startSkipping)(?: |$)"),
    skip_file: regex(r"^exit (?:0|77)(?:;|$)"),
    focus: regex(NEVER),
    assertion: regex(r"(?:^|[;&|!] *)(?:\[\[? |test |grep |diff |cmp |assert)"),
});

/// A test file in any other language counts as one test.
static OTHER: LazyLock<Language> = LazyLock::new(|| Language {
    comments_and_strings: regex(&format!("{C_COMMENTS}|{STRINGS}")),
    test: regex(NEVER),
    skip: regex(NEVER),
    skip_file: regex(NEVER),
    focus: regex(NEVER),
    assertion: regex(r"(?i)assert|expect|(?:check|require)\w*\("),
});

pub fn language_of(path: &str) -> Option<&'static Language> {
    Some(match path.rsplit_once('.')?.1 {
        "rs" => &RUST,
        "py" => &PYTHON,
        "js" | "jsx" | "mjs" | "cjs" | "ts" | "tsx" | "mts" | "cts" => &JAVASCRIPT,
        "go" => &GO,
        "java" | "kt" => &JAVA,
        "rb" => &RUBY,
        "sh" | "bash" | "bats" | "zsh" => &SHELL,
        "c" | "cc" | "cpp" | "cs" | "php" | "swift" | "scala" | "dart" | "exs" | "lua" | "zig" => &OTHER,
        _ => return None,
    })
}
