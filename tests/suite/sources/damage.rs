//! Every fixture as people save it, and as crashes and merges leave it.

use regex::{Captures, Regex};
use swarmdeck::model::{Fact, State};
use swarmdeck::sources::Interest;
use swarmdeck::workspace::Workspace;

use super::formats::PROJECTS;
use super::*;

fn every_file() -> Vec<File> {
    let mut files = vec![File::of("reeve", "ledger.json"), File::of("reeve", "plan-gate/ses_1.json")];
    for root in PROJECTS.iter().map(|(project, _)| fixtures().join(project)) {
        let mut workspace = Workspace::new(&root, None, &[]);
        workspace.scan(&|_, _| {});
        files.extend(workspace.files().map(|file| {
            File::new(file.source, file.path.to_str().unwrap(), std::fs::read(root.join(&file.path)).unwrap())
        }));
    }
    files.retain(|file| file.source.interest(&file.path) == Interest::Read);
    for source in sources::SOURCES {
        assert!(files.iter().any(|file| file.source.name() == source.name()), "{} has no fixture", source.name());
    }
    files
}

/// What a file means, without what depends on how it is spelled.
fn meaning(file: &File) -> Document {
    let mut document = file.read().unwrap_or_else(|fault| panic!("{fault} in {}", file.text()));
    for task in &mut document.tasks {
        (task.status, task.fingerprint, task.moves) = (task.status.to_lowercase(), 0, Default::default());
    }
    document.facts.retain(|fact| !matches!(fact, Fact::BoardPlan(_)));
    document
}

/// Checks that replacing a pattern changes no file's meaning, and that the pattern occurs.
#[track_caller]
fn means_the_same(pattern: &str, replace: impl Fn(&Captures) -> String) {
    let (pattern, mut changed) = (Regex::new(pattern).unwrap(), 0);
    for file in every_file() {
        let variant = file.with(pattern.replace_all(&file.text(), &replace).as_bytes());
        changed += usize::from(variant.bytes != file.bytes);
        let [variant, file] = [variant, file].map(|file| format!("{:?}", meaning(&file)).to_lowercase());
        assert_eq!(variant, file);
    }
    assert!(changed > 1);
}

#[test]
fn encodings_and_line_ends_make_no_difference() {
    for file in every_file() {
        let crlf = file.text().replace('\n', "\r\n");
        for bytes in with_marks(&file.text()).into_iter().chain(with_marks(&crlf)).chain([crlf.into_bytes()]) {
            assert_eq!(meaning(&file.with(bytes)), meaning(&file), "{:?}", file.path);
        }
    }
}

#[test]
fn letter_case_makes_no_difference() {
    let word = r#"(\b(?:status|state|overall|decision|severity)"?: )([\w "'-]+)"#;
    means_the_same(word, |found| format!("{}{}", &found[1], found[2].to_uppercase()));
    means_the_same(r#"\b(title|subject|status|tasks|id)("?:)"#, |found| {
        format!("{}{}", found[1].to_uppercase(), &found[2])
    });
}

#[test]
fn numbers_single_values_and_nulls_make_no_difference() {
    means_the_same(r#"("(?:id|task_id)": )"(\d+)""#, |found| format!("{}{}", &found[1], &found[2]));
    means_the_same(r#"("\w+": )([\d.]+)"#, |found| format!("{}\"{}\"", &found[1], &found[2]));
    means_the_same(r#"\[(\s*"?[\w./-]+"?\s*)\]"#, |found| found[1].into());
    means_the_same(r#"\[\]|"""#, |_| "null".into());
}

#[test]
fn date_spellings_make_no_difference() {
    let time = r#"((?:_at|At|_date)"?: )["']?(?:2026-03-14[T ]09:30(?::00(?:.000)?Z)?|1773480600000)["']?"#;
    for spelling in ["1773480600", "1773480600000", "\"2026-03-14 18:30+09:00\"", "\"Sat, 14 Mar 2026 09:30:00 GMT\""] {
        means_the_same(time, |found| format!("{}{spelling}", &found[1]));
    }
}

#[test]
fn every_truncation_is_survived_and_cut_json_is_never_taken_for_whole() {
    for file in every_file() {
        let has_tasks = !file.read().unwrap().tasks.is_empty();
        for length in 0..file.bytes.trim_ascii_end().len() {
            let cut = file.with(&file.bytes[..length]);
            let read = cut.read();
            assert!(
                read.is_err() || !has_tasks || file.path.extension().unwrap() != "json",
                "{:?} at {length}",
                file.path
            );
            for task in read.iter().flat_map(|document| document.tasks.last()) {
                let _ = cut.edit(&task.id, &[status(&task.status, "blocked"), Patch::AddNote("cut".into())]);
            }
        }
    }
}

/// `FUZZ_ROUNDS=1000000` makes a long run of this.
#[test]
fn mangled_files_are_survived_and_never_edited_wrongly() {
    const PIECES: &[&str] = &[
        "\"", "'", ":", ": ", ",", "[", "]", "{", "}", "\n", "\r", "\n  ", "- ", "? ", "&a ", "*a", "<<: ", "|", ">+",
        "#", "\\", "通", "!", "---\n", "null", "\t", "\u{feff}",
    ];
    let rounds = std::env::var("FUZZ_ROUNDS").map_or(3_000, |rounds| rounds.parse().unwrap());
    let (files, mut rng) = (every_file(), fastrand::Rng::with_seed(1));
    for _ in 0..rounds {
        let mut file = files[rng.usize(..files.len())].clone();
        for _ in 0..rng.usize(1..4) {
            let start = rng.usize(..=file.bytes.len());
            let end = file.bytes.len().min(start + rng.usize(..3).pow(3));
            file.bytes.splice(start..end, PIECES[rng.usize(..PIECES.len())].bytes());
        }
        let Some(task) = file.read().ok().and_then(|document| rng.choice(document.tasks)) else { continue };
        let count = Patch::ResumeCount { from: task.resume_count, to: Some(7) };
        let patches = [status(&task.status, "blocked"), count, Patch::AddNote("a: b".into())];
        let Ok(edited) = file.edit(&task.id, &patches) else { continue };
        let after = edited.read().unwrap().tasks.into_iter().find(|other| other.id == task.id);
        let after = after.map(|after| (after.state, after.resume_count, after.draft()));
        assert_eq!(after, Some((State::Blocked, Some(7), task.draft())), "{:?}", file.text());
    }
}

#[test]
fn one_bad_record_never_hides_its_neighbours() {
    let board = File::board(
        "{\"tasks\": [\n7,\n{\"status\": \"open\"},\n{\"id\": 3, \"title\": {\"a\": 1}, \"status\": \"open\"}]}",
    );
    let beads = File::new(
        "beads",
        "issues.jsonl",
        "{\"id\": \"a\"}\n<<<<<<< HEAD\n{\"id\": \"b\"}\n=======\n{\"id\n>>>>>>> x\n",
    );
    for (file, ids, lines) in [(board, ["line-3", "3"], [2, 3, 4]), (beads, ["a", "b"], [2, 5, 6])] {
        let document = file.read().unwrap();
        assert_eq!(document.tasks.iter().map(|task| &*task.id).collect::<Vec<_>>(), ids);
        assert_eq!(document.faults.iter().flat_map(|fault| fault.line).collect::<Vec<_>>(), lines);
    }
}
