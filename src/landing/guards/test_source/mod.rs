//! Reads the tests in a source file. It goes by lines and indentation, so it also reads code that does not compile.

mod languages;

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::path::Path;

use regex::Captures;

use super::diff::file_name;
use crate::model::digest;
use crate::verify::is_test_file;
use languages::{Language, language_of};

/// More words than these say nothing more about which test it is.
const MOST_WORDS: usize = 500;

#[derive(Default)]
pub struct TestFile {
    pub tests: Vec<Test>,
    /// How often it says `.only` or the like.
    pub focus_marks: usize,
}

/// Code is held as digests, so that the tests of a large change fit in memory.
#[derive(Default)]
pub struct Test {
    /// Empty for a file that is one test.
    pub name: String,
    pub body: u64,
    pub words: BTreeSet<u64>,
    pub assertions: BTreeSet<u64>,
    /// How many marks skip it, always or on a condition.
    pub skips: usize,
}

struct Statement<'a> {
    indent: usize,
    /// A line, with the attributes or decorators above it in front.
    text: Cow<'a, str>,
}

pub fn may_hold_tests(path: &str) -> bool {
    match path.rsplit('.').next() {
        Some("rs") => true,
        // Python and Go run no file of another name, wherever it is.
        Some("py" | "go") => is_named_as_test(path),
        _ => is_test_file(Path::new(path)),
    }
}

/// Whether the file's own name says so. A folder of tests also holds helpers and the script that runs them.
pub fn is_named_as_test(path: &str) -> bool {
    is_test_file(Path::new(file_name(path)))
}

pub fn read_tests(path: &str, text: &str) -> TestFile {
    let Some(language) = language_of(path) else { return TestFile::default() };
    let code = without_comments(language, text);
    let statements = statements(&code);
    let mut tests = named_tests(language, &statements);
    if tests.is_empty() && is_named_as_test(path) {
        let whole = Test::new(language, "", &statements);
        let is_script = path.ends_with("sh") && !statements.is_empty();
        if is_script || !whole.assertions.is_empty() {
            tests.push(whole);
        }
    }
    // A script may well end in `exit 0`.
    let early = &statements[..statements.len().saturating_sub(path.ends_with("sh").into())];
    let file_skips = early.iter().filter(|it| it.indent == 0 && language.skip_file.is_match(&it.text)).count();
    for test in &mut tests {
        test.skips += file_skips;
    }
    TestFile { tests, focus_marks: statements.iter().filter(|it| language.focus.is_match(&it.text)).count() }
}

fn named_tests(language: &Language, statements: &[Statement]) -> Vec<Test> {
    let (mut tests, mut skipped_groups, mut at) = (Vec::new(), Vec::<usize>::new(), 0);
    while let Some(statement) = statements.get(at) {
        while skipped_groups.last().is_some_and(|&indent| !statement.is_inside(indent)) {
            skipped_groups.pop();
        }
        if let Some(groups) = language.test.captures(&statement.text) {
            let name = groups.iter().skip(1).flatten().next().unwrap_or(groups.get_match());
            let block = block(&statements[at..]);
            let mut test = Test::new(language, name.as_str(), block);
            test.skips += skipped_groups.len();
            tests.push(test);
            at += block.len();
        } else {
            if language.skip.is_match(&statement.text) {
                skipped_groups.push(statement.indent);
            }
            at += 1;
        }
    }
    tests
}

impl Test {
    fn new(language: &Language, name: &str, block: &[Statement]) -> Test {
        let mut test = Test { name: name.to_owned(), ..Test::default() };
        test.skips = block.iter().filter(|it| language.skip.is_match(&it.text)).count();
        test.body = match block {
            [_, body @ ..] if !name.is_empty() && !body.is_empty() => fingerprint(body),
            _ => fingerprint(block),
        };
        let words = block.iter().flat_map(|it| it.text.split(|c: char| !c.is_alphanumeric()));
        test.words = words.filter(|word| !word.is_empty()).take(MOST_WORDS).map(digest).collect();
        // The title of a test may say `expect` or `assert` too.
        let mut rest = if name.is_empty() || block.len() == 1 { block } else { &block[1..] };
        while let Some(statement) = rest.first() {
            let mut length = 1;
            if language.assertion.is_match(&statement.text) {
                length = self::block(rest).len();
                test.assertions.insert(fingerprint(&rest[..length]));
            }
            rest = &rest[length..];
        }
        test
    }

    pub fn is_whole_file(&self) -> bool {
        self.name.is_empty()
    }
}

impl Statement<'_> {
    /// Whether it continues what began at this indentation.
    fn is_inside(&self, indent: usize) -> bool {
        self.indent > indent || (self.indent == indent && self.text.starts_with([')', ']', '}', '{']))
    }
}

/// The first statement with all that belongs to it.
fn block<'s, 'a>(statements: &'s [Statement<'a>]) -> &'s [Statement<'a>] {
    let inside = statements[1..].iter().take_while(|it| it.is_inside(statements[0].indent));
    &statements[..=inside.count()]
}

/// The same for code that a formatter has wrapped or quoted in another way.
fn fingerprint(statements: &[Statement]) -> u64 {
    let bytes = statements.iter().flat_map(|it| it.text.bytes());
    digest(bytes.filter(|byte| !b" \t,;'\"()".contains(byte)).collect::<Vec<u8>>())
}

/// Also puts each string on one line, so that nothing in it is taken for a statement.
fn without_comments<'a>(language: &Language, text: &'a str) -> Cow<'a, str> {
    language.comments_and_strings.replace_all(text.trim_start_matches('\u{feff}'), |found: &Captures| {
        match found.name("comment") {
            Some(_) => String::new(),
            // A test's attribute in a string declares nothing.
            None => found[0].replace('\n', " ").replace("#[", "#").replace('@', "at"),
        }
    })
}

fn statements(code: &str) -> Vec<Statement<'_>> {
    let mut statements: Vec<Statement> = Vec::new();
    let mut follows_attribute = false;
    for line in code.lines().filter(|line| !line.trim().is_empty()) {
        let next = Statement { indent: line.len() - line.trim_start().len(), text: line.trim().into() };
        let is_attribute = is_attribute(&next.text);
        match statements.last_mut() {
            Some(last) if follows_attribute => {
                follows_attribute = is_attribute || next.is_inside(last.indent);
                last.text.to_mut().extend([" ", &next.text]);
            }
            _ => {
                follows_attribute = is_attribute;
                statements.push(next);
            }
        }
    }
    statements
}

/// An attribute with its function on the same line is a whole statement.
fn is_attribute(line: &str) -> bool {
    let has_function = line.ends_with(['{', '}', ';']) && !line.ends_with("({");
    (line.starts_with('@') || line.starts_with("#[")) && !has_function
}
