//! Follows the check commands through the parent's scripts, Makefiles and packages. Nothing is run.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::mem;

use anyhow::Result;
use serde_json::Value;

use super::GuardedChange;
use super::diff::{Diff, file_name, folder_of, join};
use super::test_source::is_named_as_test;

/// How many files deep a call is followed.
const DEEPEST: usize = 6;
const SHELLS: [&str; 6] = ["sh", "bash", "dash", "zsh", "source", "."];
const INTERPRETERS: [&str; 8] = ["python", "python3", "node", "tsx", "ts-node", "ruby", "perl", "php"];
/// Words that may stand before a command's program.
const WRAPPERS: &str = "if then else elif do while until ! { exec env time timeout nice command xvfb-run cross-env npx \
    bunx uv poetry pipenv pdm bundle run";
const SETTINGS_FLAGS: [&str; 5] = ["--config", "--config-file", "--rcfile", "--project", "-c"];
/// A script that another one calls may be the product under test, unless its path has one of these words.
const TOOLING_WORDS: &str = "test tests check checks lint ci build verify run setup e2e script scripts tools hack";

/// What the checks use.
#[derive(Default)]
pub struct Reach {
    /// Paths from the top of the repository. They need not exist in the parent.
    pub files: BTreeSet<String>,
    pub package_scripts: BTreeSet<String>,
    pub programs: BTreeSet<String>,
}

/// A way in which a file is used.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
enum Call {
    /// A shell script, and the folder that it starts in.
    Script {
        folder: String,
    },
    /// A target of a Makefile or justfile. The empty one is the first.
    Target(String),
    PackageScript(String),
}

#[derive(Clone, Copy, PartialEq)]
enum Caller {
    Settings,
    Script,
}

struct Walk {
    reach: Reach,
    /// The project's absolute path, with a slash at its end, and its path in the repository.
    root: String,
    prefix: String,
    seen: BTreeSet<(String, Call)>,
    unread: BTreeMap<String, Vec<Call>>,
}

impl Reach {
    pub fn of(diff: &Diff, change: &GuardedChange) -> Result<Reach> {
        let (root, prefix) = (format!("{}/", change.root.display()), diff.prefix.clone());
        let mut walk = Walk { reach: Reach::default(), root, prefix, seen: BTreeSet::new(), unread: BTreeMap::new() };
        for words in change.check_commands {
            walk.command(words, &mut diff.prefix.clone(), Caller::Settings);
        }
        for _ in 0..DEEPEST {
            let unread = mem::take(&mut walk.unread);
            for (path, text) in diff.texts_in_parent(unread.keys().cloned().collect())? {
                for call in &unread[&path] {
                    walk.file(&path, &text, call);
                }
            }
        }
        Ok(walk.reach)
    }
}

impl Walk {
    fn follow(&mut self, path: String, call: Call) {
        if self.seen.insert((path.clone(), call.clone())) {
            self.unread.entry(path).or_default().push(call);
        }
    }

    fn file(&mut self, path: &str, text: &str, call: &Call) {
        match call {
            Call::Script { folder } => {
                let is_shell = !text.starts_with("#!") || text.lines().next().is_some_and(|line| line.contains("sh"));
                if is_shell {
                    // `$(dirname "$0")` is the usual way to name a script's own folder.
                    let own_folder = format!("{}{}", self.root, "../".repeat(self.prefix.matches('/').count()));
                    let own_folder = format!("{own_folder}{}.", folder_of(path));
                    let text = text.replace("$(dirname \"$0\")", &own_folder).replace("$(dirname $0)", &own_folder);
                    self.shell(&text, folder, Caller::Script);
                }
            }
            Call::Target(target) => {
                self.shell(&recipes(text, target), folder_of(path), Caller::Script);
                // An included file, even one that does not exist yet, can change any recipe.
                for included in includes(text).filter_map(|file| join(folder_of(path), file)) {
                    self.reach.files.insert(included.clone());
                    self.follow(included, call.clone());
                }
            }
            Call::PackageScript(name) => {
                let package: Value = serde_json::from_str(text.trim_start_matches('\u{feff}')).unwrap_or_default();
                for (script, line) in package["scripts"].as_object().into_iter().flatten() {
                    let is_hook = ["pre", "post"].iter().any(|hook| script.strip_prefix(hook) == Some(name));
                    let in_glob = name.strip_suffix('*').is_some_and(|start| script.starts_with(start));
                    if script == name || is_hook || in_glob {
                        self.reach.package_scripts.insert(script.clone());
                        self.shell(line.as_str().unwrap_or_default(), folder_of(path), Caller::Script);
                    }
                }
            }
        }
    }

    fn shell(&mut self, text: &str, folder: &str, caller: Caller) {
        let (text, mut folder) = (text.replace("\\\n", " "), folder.to_owned());
        for line in text.lines().filter(|line| !line.trim_start().starts_with('#')) {
            for command in commands(line) {
                let words =
                    shlex::split(command).unwrap_or_else(|| command.split_whitespace().map(Into::into).collect());
                self.command(&words, &mut folder, caller);
            }
        }
    }

    fn command(&mut self, words: &[String], folder: &mut String, caller: Caller) {
        let is_preamble = |word: &str| {
            is_one_of(word, WRAPPERS)
                || word.contains('=')
                || word.starts_with(|c: char| c == '-' || c.is_ascii_digit())
        };
        let words: Vec<&str> = words.iter().map(String::as_str).skip_while(|word| is_preamble(word)).collect();
        let [program, arguments @ ..] = &words[..] else { return };
        let operands: Vec<&str> =
            arguments.iter().copied().filter(|it| !it.starts_with('-') && !it.contains('=')).collect();
        let name = file_name(program);
        self.reach.programs.insert(name.to_owned());
        match (name, &operands[..]) {
            ("cd" | "pushd", [target, ..]) => *folder = self.resolve(folder, target).unwrap_or(folder.clone()),
            _ if SHELLS.contains(&name) => match value_of(arguments, &["-c", "-ec", "-lc", "-euc"]) {
                Some(line) => self.shell(line, folder, caller),
                None => self.script(operands.first().unwrap_or(&""), folder, caller),
            },
            ("make" | "gmake" | "just", _) => self.make(name, arguments, &operands, folder),
            ("npm" | "pnpm" | "yarn" | "bun" | "run-s" | "run-p" | "npm-run-all", _) => {
                self.package(arguments, &operands, folder, caller);
            }
            (_, [script, ..]) if INTERPRETERS.contains(&name) && !arguments.contains(&"-m") => {
                let is_inline = value_of(arguments, &["-c", "-e"]).is_some();
                if !is_inline && !arguments.contains(&"--test") {
                    self.name_script(script, folder, caller);
                }
            }
            _ => {
                if program.contains('/') {
                    self.script(program, folder, caller);
                }
                // To `grep` and compilers, `-c` means something else.
                let is_settings = |file: &&str| {
                    file.contains("config")
                        || [".ini", ".toml", ".cfg", ".json", ".yml", ".yaml", "rc"].iter().any(|it| file.ends_with(it))
                };
                let settings = value_of(arguments, &SETTINGS_FLAGS).filter(is_settings);
                self.reach.files.extend(settings.and_then(|file| self.resolve(folder, file)));
            }
        }
    }

    fn script(&mut self, word: &str, folder: &str, caller: Caller) {
        if let Some(path) = self.name_script(word, folder, caller) {
            self.follow(path, Call::Script { folder: folder.to_owned() });
        }
    }

    /// A test file is left to the guard on tests, or no test could be added to it.
    fn name_script(&mut self, word: &str, folder: &str, caller: Caller) -> Option<String> {
        let path = self.resolve(folder, word)?;
        let name = path.strip_prefix(&self.prefix).unwrap_or(&path);
        let is_tooling = name.split(|c: char| !c.is_alphanumeric()).any(|word| is_one_of(word, TOOLING_WORDS));
        if is_named_as_test(name) || (caller == Caller::Script && !is_tooling) {
            return None;
        }
        self.reach.files.insert(path.clone());
        Some(path)
    }

    fn make(&mut self, program: &str, arguments: &[&str], operands: &[&str], folder: &str) {
        let (subfolder, file) = (value_of(arguments, &["-C"]), value_of(arguments, &["-f", "--file", "--justfile"]));
        let files = match (file, program) {
            (Some(file), _) => vec![file],
            (None, "just") => vec!["justfile", "Justfile", ".justfile"],
            (None, _) => vec!["Makefile", "makefile", "GNUmakefile"],
        };
        let mut targets = operands.to_vec();
        targets.retain(|word| ![subfolder, file].contains(&Some(word)) && word.parse::<u32>().is_err());
        if targets.is_empty() {
            targets.push("");
        }
        let Some(folder) = self.resolve(folder, subfolder.unwrap_or(".")) else { return };
        for path in files.iter().filter_map(|file| join(&folder, file)) {
            for target in &targets {
                self.follow(path.clone(), Call::Target(target.to_string()));
            }
            self.reach.files.insert(path);
        }
    }

    fn package(&mut self, arguments: &[&str], operands: &[&str], folder: &str, caller: Caller) {
        if let Some(line) = value_of(arguments, &["--call", "-c"]) {
            return self.shell(line, folder, caller);
        }
        let subfolder = value_of(arguments, &["--prefix", "--cwd", "--dir", "-C"]).unwrap_or(".");
        if let Some(package) = self.resolve(folder, &format!("{subfolder}/package.json")) {
            // An operand that is no script, such as `run`, finds nothing.
            for name in operands {
                self.follow(package.clone(), Call::PackageScript(name.to_string()));
            }
        }
    }

    /// The path in the repository that a word of a command stands for.
    fn resolve(&self, folder: &str, word: &str) -> Option<String> {
        if word.is_empty() || word.contains(char::is_control) {
            return None;
        }
        match word.strip_prefix(&self.root) {
            Some(inside) => join(&self.prefix, inside),
            // A variable at the start is taken for the project's folder.
            None if word.starts_with('$') => join(&self.prefix, word.split_once('/')?.1),
            None => join(folder, word),
        }
    }
}

fn is_one_of(word: &str, words: &str) -> bool {
    words.split_whitespace().any(|it| it == word)
}

/// The value of the first of these options, given as `--flag value` or `--flag=value`.
fn value_of<'a>(arguments: &[&'a str], flags: &[&str]) -> Option<&'a str> {
    arguments.iter().enumerate().find_map(|(index, argument)| match argument.split_once('=') {
        Some((flag, value)) if flags.contains(&flag) => Some(value),
        _ if flags.contains(argument) => arguments.get(index + 1).copied(),
        _ => None,
    })
}

/// Splits a line of shell at the operators that are outside quotes.
fn commands(line: &str) -> impl Iterator<Item = &str> {
    let mut quote = None;
    line.split(move |c| {
        if quote == Some(c) {
            quote = None;
        } else if quote.is_none() && matches!(c, '"' | '\'') {
            quote = Some(c);
        }
        quote.is_none() && matches!(c, ';' | '&' | '|' | '(' | ')')
    })
}

/// The files that a Makefile includes or a justfile imports.
fn includes(text: &str) -> impl Iterator<Item = &str> {
    let lines = text.lines().filter_map(|line| line.split('#').next()?.trim_start_matches(' ').split_once(' '));
    let named = lines.filter(|(word, _)| is_one_of(word, "include -include sinclude import import?"));
    named.flat_map(|(_, files)| files.split_whitespace()).map(|file| file.trim_matches(['"', '\'']))
}

/// The commands of a Makefile's or justfile's target, and of the targets that it depends on.
fn recipes(text: &str, target: &str) -> String {
    let mut rules: Vec<(&str, Vec<&str>)> = Vec::new();
    let mut by_target: HashMap<&str, Vec<usize>> = HashMap::new();
    for line in text.lines() {
        if line.starts_with([' ', '\t']) {
            if let Some((_, recipe)) = rules.last_mut() {
                recipe.push(line.trim_start_matches([' ', '\t', '@', '-']));
            }
        } else if let Some((targets, needs)) = line.split_once(':')
            && !needs.starts_with('=')
            && !line.starts_with(['.', '#'])
        {
            for target in targets.split_whitespace() {
                by_target.entry(target.trim_start_matches('@')).or_default().push(rules.len());
            }
            rules.push((needs, Vec::new()));
        }
    }
    by_target.insert("", vec![0]);
    let (mut wanted, mut lines) = (vec![target], Vec::new());
    while let Some(target) = wanted.pop() {
        for index in by_target.remove(target).unwrap_or_default() {
            let Some((needs, recipe)) = rules.get_mut(index) else { continue };
            wanted.extend(mem::take(needs).split_whitespace());
            lines.append(recipe);
        }
    }
    lines.join("\n").replace("$(MAKE)", "make")
}
