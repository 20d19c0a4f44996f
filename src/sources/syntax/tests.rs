use chrono::{Local, TimeZone};

use super::*;
use crate::model::{Text, Time};

fn fault(syntax: Syntax, text: &str) -> (Option<u32>, String) {
    let fault = syntax.parse(text).unwrap_err();
    (fault.line, fault.message)
}

#[test]
fn scalars_stay_as_written() {
    let yaml = Syntax::Yaml.parse("[007, 1.10, no, 12e34567, 0x1F, 'null']").unwrap();
    assert_eq!(yaml.inline(), "007, 1.10, no, 12e34567, 0x1F, null");
    let json = Syntax::Json.parse(r#"[1.10, 12345678901234567890123, 1e999, "cut \ud83d"]"#).unwrap();
    assert!(json.inline().starts_with("1.10, 12345678901234567890123, 1e999, cut \u{fffd}"));
}

#[test]
fn both_syntaxes_give_the_same_tree_and_lines() {
    let text = "{\r\n \"é\": [1,\n\n  {\"b\": null}],\n \"c\": \"x\\ny\"\n}";
    let [json, yaml] = [Syntax::Json, Syntax::Yaml].map(|syntax| syntax.parse(text).unwrap());
    for root in [&json, &yaml] {
        assert_eq!((root.items_at("é")[1].line, root.at("c").unwrap().line), (4, 5));
        assert_eq!(&text[root.items_at("é")[1].span()], "{\"b\": null}");
    }
    assert_eq!(json.fingerprint(), yaml.fingerprint());
}

#[test]
fn a_fingerprint_sees_values_and_not_layout() {
    let of = |text| Syntax::Yaml.parse(text).unwrap().fingerprint();
    assert_eq!(of("a: 1\nb: [x, y]"), of("{b: [x, 'y'], a: 1} # sorted"));
    for other in ["a: 2\nb: [x, y]", "a: 1\nb: [y, x]", "b: 1\na: [x, y]", "a: 1\nb: [x, y]\nc:"] {
        assert_ne!(of("a: 1\nb: [x, y]"), of(other), "{other}");
    }
}

#[test]
fn a_broken_file_names_its_cause_and_line() {
    let cases = [
        (Syntax::Json, "{\n\"a\": 1\n\"b\": 2}", Some(3), "expected `,` or `}`"),
        (Syntax::Json, "{\n\"a\": [", Some(2), "half written"),
        (Syntax::Json, "{\n<<<<<<< HEAD\n}", Some(2), "conflict marker"),
        (Syntax::Yaml, "a: 1\n<<<<<<< HEAD\nb: 1\n=======\nb: 2\n>>>>>>> x\n", Some(2), "conflict marker"),
        (Syntax::Yaml, "a: 1\n---\na: 2\n", Some(3), "second YAML document"),
        (Syntax::Yaml, "a: &x [*x]", Some(1), "contains itself"),
        (Syntax::Json, "```json\n{}\n```", Some(1), "code fence"),
        (Syntax::Json, "{\n  // why\n}", Some(2), "comment"),
        (Syntax::Json, "{\n\"a\": NaN,\n}", Some(2), "NaN"),
        (Syntax::Yaml, "a:\u{a0}1\nb: 2\n", Some(2), "no-break space"),
        (Syntax::Yaml, "# nothing yet\n", None, "empty"),
        (Syntax::Json, "{\0}\0", None, "UTF-16"),
        (Syntax::Yaml, "a\0:\0 \x001\0", None, "UTF-16"),
    ];
    for (syntax, text, line, cause) in cases {
        let found = fault(syntax, text);
        assert!(found.0 == line && found.1.contains(cause), "{text:?}: {found:?}");
    }
    assert_eq!(decode(b"a: 1\nb: gera\xe7\xe3o").unwrap_err().line, Some(2));
}

#[test]
fn limits_are_refusals() {
    let nested = |depth| "[".repeat(depth) + &"]".repeat(depth);
    for syntax in [Syntax::Json, Syntax::Yaml] {
        assert!(syntax.parse(&nested(64)).is_ok());
        assert!(fault(syntax, &nested(65)).1.contains("limit of 64 levels"));
        assert!(fault(syntax, &nested(100_000)).1.contains("limit of 64 levels"));
    }
    let chain = |link: &str| {
        let links = (1..100).map(|n| format!("a{n}: &a{n} {}\n", link.replace('_', &format!("*a{}", n - 1))));
        format!("a0: &a0 x\n{}", links.collect::<String>())
    };
    assert!(fault(Syntax::Yaml, &chain("[_, _, _, _, _, _, _, _]")).1.contains("aliases expand"));
    assert!(fault(Syntax::Yaml, &chain("[_]")).1.contains("limit of 64 levels"));
}

#[test]
fn a_wrong_field_costs_only_itself() {
    let text = "base: &base {role: tester, Title: inherited}\n<<: *base\nTITLE: own\nresumeCount: many\n\
                status: a\nstatus: b\ntags: one\nparent: ~\n";
    let (root, faults) = (Syntax::Yaml.parse(text).unwrap(), Faults::default());
    let mut fields = Fields::of(&root, "a task", &faults).unwrap();
    assert_eq!(
        ["title", "role", "status", "parent"].map(|key| fields.or_empty::<Text>(&[key])),
        ["own", "tester", "b", ""]
    );
    assert_eq!(fields.get::<u32>(&["resume_count"]), None);
    assert_eq!(fields.list::<Text>(&["tags"]), ["one"]);
    assert_eq!(fields.rest().collect::<Vec<_>>(), [("base".into(), "role: tester, Title: inherited".into())]);
    let twice = Fault::new(6, "`status` is given twice; the last one counts");
    let wrong = Fault::new(4, "`resumeCount` should be a whole number, zero or more, but is “many”");
    assert_eq!(faults.take(), [twice, wrong]);
}

#[test]
fn times_are_read_in_the_usual_spellings() {
    let absolute = [
        "2026-03-14T09:30:00Z",
        "2026-03-14T09:30:00.0000000+00:00",
        "2026-03-14 17:30:00+08:00",
        "2026-03-14T17:30+0800",
        "2026-03-14 06:30:00 -03",
        "2026-03-14 09:30:00 UTC",
        "2026-03-14 09:30:00 +0000 UTC",
        "2026-03-14T09-30-00Z",
        "20260314T093000Z",
        "Sat, 14 Mar 2026 09:30:00 GMT",
        "Sat Mar 14 09:30:00 UTC 2026",
        "Sat Mar 14 18:30:00 2026 +0900",
        "Sat 14 Mar 2026 09:30:00 AM UTC",
        "Sat Mar 14 2026 18:30:00 GMT+0900 (Japan Standard Time)",
        "1773480600",
        "1773480600.0",
        "1773480600000",
        "1773480600000000",
        "/Date(1773480600000)/",
    ];
    for text in absolute {
        assert_eq!(time(text), Some(Time(1_773_480_600_000)), "{text}");
    }
    let local =
        |hour, minute| Some(Time(Local.with_ymd_and_hms(2026, 3, 14, hour, minute, 0).unwrap().timestamp_millis()));
    let zoneless = [
        "2026-03-14T21:30:00",
        "2026/3/14 21:30",
        "3/14/2026 9:30:00 PM",
        "14.03.2026 21:30",
        "20260314213000",
        "2026-03-14 21:30:00,000",
        "Sat Mar 14 21:30:00 2026",
        "Saturday, March 14, 2026 9:30:00 PM",
    ];
    for text in zoneless {
        assert_eq!(time(text), local(21, 30), "{text}");
    }
    for text in ["2026-03-14", "2026年3月14日", "March 14, 2026", "14 Mar 2026", "14/03/2026", "20260314"] {
        assert_eq!(time(text), local(0, 0), "{text}");
    }
    for text in [
        "01/02/2026",
        "26-03-14",
        "yesterday",
        "2026-02-30",
        "2026-03-14 09:30 PST",
        "2026-03-14 09:30 (JST)",
        "NaN",
        "1e300",
    ] {
        assert_eq!(time(text), None, "{text}");
    }
}
