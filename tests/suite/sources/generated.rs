//! Only the intended bytes change. A seed lays a file out; laid out again with other values, it is what an edit
//! must produce.

use fastrand::Rng;

use super::*;

const SEEDS: u64 = 600;
const NOTE: &str = "Forseti: FAIL | it's \"通貨\" # 1";

/// Fields that look like the ones to be changed, in every style of YAML.
const YAML_FIELDS: &[&str] = &[
    "title: 'status: open' # status: open",
    "description: |\n  status: open\n\n  resume_count: 1",
    "kept: |+\n  text\n\n",
    "folded: >-\n  two\n  lines\n",
    "wrapped: a plain\n  scalar # comment",
    "quoted: \"通貨\n  \\u00e9\"",
    "nested:\n  status: open\n  list:\n  - a\n  - b: |\n      deep",
    "flow: {status: open, list: [1,\n  2]}",
    "anchored: &x [007]\nalias: *x",
    "empty:",
    "tagged: !!str 1",
    "# a comment\n\nafter: ~",
];
const YAML_NOTES: &[&str] = &[
    "notes:\n  - one\n  - two: 2",
    "notes:\n- |\n  one\n",
    "notes:\n  -\n    one",
    "notes: [one, 'two'] # c",
    "notes: [\n  one\n ]",
    "notes: []",
    "notes: |-\n    one\n",
    "notes: \"one\"",
];
const JSON_FIELDS: &[&str] = &[
    r#""title": "\"status\": \"open\" 通貨 \u00e9""#,
    r#""metadata": {"status": "open", "files": ["a",   "b"]}"#,
    r#""cost": 1.50e0"#,
    r#""none": null"#,
    r#""deps": [ ]"#,
];

fn pick<T: Copy>(rng: &mut Rng, choices: &[T]) -> T {
    choices[rng.usize(..choices.len())]
}

fn some(rng: &mut Rng, choices: &[&str]) -> Vec<String> {
    let mut chosen = Vec::new();
    for choice in choices {
        if rng.bool() {
            chosen.push(choice.to_string());
        }
    }
    chosen
}

fn saved(rng: &mut Rng, text: String) -> Vec<u8> {
    let text = if rng.bool() { text.replace('\n', "\r\n") } else { text };
    with_marks(&text).into_iter().nth(rng.usize(..6)).unwrap_or(text.into_bytes())
}

/// A Kenaz file, or with `nested` an ACK board.
fn yaml(seed: u64, nested: bool, status: &str, count: Option<u32>) -> File {
    let rng = &mut Rng::with_seed(seed);
    let mut fields = some(rng, YAML_FIELDS);
    let (quote, comment) = (pick(rng, &["", "'", "\""]), pick(rng, &["", "  # open"]));
    fields.push(format!("status:{}{quote}{status}{quote}{comment}", pick(rng, &[" ", "   ", "\n  "])));
    fields.push("id: T-1".into());
    let notes = pick(rng, YAML_NOTES).to_owned();
    if rng.bool() {
        fields.push(notes);
    }
    rng.shuffle(&mut fields);
    let place = rng.usize(..=fields.len());
    if let Some(count) = count {
        fields.insert(place, format!("resume_count: {count}{comment}"));
    }
    let (task, ending) = (fields.join("\n"), pick(rng, &["\n", "\n# end\n", "\nlast: 1"]));
    if !nested {
        let opening = pick(rng, &["", "---\n", "# top\n"]);
        return File::kenaz(saved(rng, format!("{opening}{task}{ending}")));
    }
    let (opening, indent) = pick(rng, &[("- ", "\n  "), ("  - ", "\n    "), ("  T-1:\n    ", "\n    ")]);
    File::new("ack", ".ack/tasks.yaml", saved(rng, format!("tasks:\n{opening}{}{ending}", task.replace('\n', indent))))
}

fn json(seed: u64, status: &str, count: Option<u32>) -> File {
    let rng = &mut Rng::with_seed(seed);
    let (gap, colon) = (pick(rng, &["", " ", "\n    ", "\n\t\t"]), pick(rng, &[":", ": ", " : "]));
    let mut task = |id: &str, status: &str, count: Option<u32>| {
        let mut fields = some(rng, JSON_FIELDS);
        fields.extend([format!("\"id\"{colon}\"{id}\""), format!("\"status\"{colon}\"{status}\"")]);
        rng.shuffle(&mut fields);
        let place = rng.usize(..=fields.len());
        if let Some(count) = count {
            fields.insert(place, format!("\"resume_count\"{colon}{count}"));
        }
        format!("{{{gap}{}{gap}}}", fields.join(&format!(",{gap}")))
    };
    let mut tasks = [task("T-0", "open", Some(1)), task("T-1", status, count), task("T-2", "open", None)];
    rng.shuffle(&mut tasks);
    File::board(saved(rng, format!("{{{gap}\"tasks\"{colon}[{}]}}", tasks.join(","))))
}

fn each_file(check: impl Fn(&dyn Fn(&str, Option<u32>) -> File)) {
    for seed in 0..SEEDS {
        check(&|status, count| yaml(seed, false, status, count));
        check(&|status, count| yaml(seed, true, status, count));
        check(&|status, count| json(seed, status, count));
    }
}

#[track_caller]
fn edited(file: &File, patches: &[Patch]) -> File {
    let edited = file.edit("T-1", patches).unwrap_or_else(|fault| panic!("{fault} in {:?}", file.text()));
    let undone = edited.undo("T-1", patches);
    assert_eq!(undone.text(), file.text(), "from {:?}", edited.text());
    assert_eq!(undone.bytes, file.bytes);
    edited
}

#[test]
fn changed_values_are_the_only_changed_bytes() {
    let patches = [
        status("open", "dispatched"),
        status("dispatched", "review"),
        Patch::ResumeCount { from: Some(9), to: Some(10) },
    ];
    each_file(|file| assert_eq!(edited(&file("open", Some(9)), &patches).bytes, file("review", Some(10)).bytes));
}

#[test]
fn added_values_are_one_insertion_each() {
    each_file(|file| {
        let before = file("open", None);
        let patches = [Patch::ResumeCount { from: None, to: Some(1) }, Patch::AddNote(NOTE.into())];
        for patch in patches.chunks(1) {
            let (old, new) = (before.text(), edited(&before, patch).text());
            let same = old.bytes().zip(new.bytes()).take_while(|(old, new)| old == new).count();
            assert!(new.as_bytes().ends_with(&old.as_bytes()[same..]), "{old:?} became {new:?}");
            assert!(!old.contains('\r') || new.matches('\r').count() == new.matches('\n').count(), "{new:?}");
        }
        let task = edited(&before, &patches).task("T-1");
        assert_eq!(task.resume_count, Some(1));
        assert!(task.details().notes.last().unwrap().ends_with(NOTE));
    });
}
