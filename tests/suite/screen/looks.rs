//! A snapshot of every screen and dialog, small and large. `cargo insta review` shows what a change did to them.

use std::path::Path;

use swarmdeck::engine::{EngineUpdate, Failure};
use swarmdeck::model::{Evidence, EvidenceContent, OpenAt};
use swarmdeck::tui::message::Message;

use super::rig::{ROOT, Rig, Scene};
use super::scenes::{broken, busy, calm, landing, wide_characters};
use crate::support::{BINARY, Sandbox, Terminal, task_file};

/// A name, a project, and the keys that lead to the screen.
pub type Screen = (&'static str, fn() -> Scene, &'static str);

pub const SCREENS: &[Screen] = &[
    ("busy", busy, ""),
    ("calm", calm, ""),
    ("empty", Scene::new, ""),
    ("broken", broken, ""),
    ("wide_characters", wide_characters, ""),
    ("wide_characters_board", wide_characters, "2"),
    ("wide_characters_dialog", wide_characters, "r"),
    ("failed", busy, "j"),
    ("task", busy, "enter"),
    ("evidence", busy, "j e"),
    ("board", busy, "2"),
    ("board_by_role", busy, "2 O down enter"),
    ("dependencies", busy, "D ]"),
    ("cycle", broken, "D g"),
    ("plans", busy, "3"),
    ("plan", busy, "3 enter j space"),
    ("decomposition", busy, "j j enter"),
    ("runs", busy, "4"),
    ("roles", busy, "t"),
    ("verdicts", busy, "5"),
    ("verdict", busy, "5 enter"),
    ("journal", busy, "6"),
    ("away", busy, "w"),
    ("problems", broken, "!"),
    ("no_plans", Scene::new, "3"),
    ("no_runs", Scene::new, "4"),
    ("no_verdicts", Scene::new, "5"),
    ("no_journal", Scene::new, "6"),
    ("no_match", busy, "/ z z z enter"),
    ("filter", busy, "/ l e d g"),
    ("marks", busy, "space space"),
    ("zoomed_and_paused", busy, "z p"),
    ("help", busy, "?"),
    ("palette", busy, ": r e s"),
    ("sort", busy, "o"),
    ("themes", busy, ": t h e m e enter"),
    ("autopilot", calm, "A"),
    ("role_picker", calm, "j j j d"),
    ("dispatch", calm, "j j j d enter"),
    ("prompt", calm, "j j j d enter e"),
    ("resume", busy, "r"),
    ("refusal", calm, "j r"),
    ("refusal_with_offer", broken, "v"),
    ("trust", broken, "T"),
    ("approve", busy, "3 enter a"),
    ("send_back", busy, "3 x"),
    ("revise", busy, "3 i"),
    ("revision", busy, "3 i # space A enter ctrl-a backspace ctrl-s"),
    ("new_title", calm, "N"),
    ("new_task", calm, "N F i x enter e"),
    ("goal", calm, "P"),
    ("group", busy, "O"),
    ("folded", busy, "h"),
    ("zoomed_output", busy, "z z"),
    ("transcript", calm, "4 enter"),
    ("search", busy, "j e / l e f t"),
    ("only", busy, "j e & t e s t"),
    ("journal_entry", busy, "6 enter"),
    ("no_problems", calm, "!"),
    ("note", busy, "n o k"),
    ("stop", busy, "s"),
    ("verify", busy, "j v"),
    ("nothing_to_do", calm, "ctrl-r"),
    ("block", busy, "b l a t e r enter"),
    ("undo", busy, "u"),
    ("read_only", read_only, "r"),
    ("landing", landing, ""),
    ("risk", landing, "j"),
    ("accept_risk", landing, "j a"),
    ("landed", landing, "/ B a c k f i l l enter enter"),
    ("landed_report", landing, "w"),
    ("drive", landing, "A d r i v e enter"),
    ("shift_limits", landing, "A d r i v e enter e 2 0 tab x enter"),
];

fn read_only() -> Scene {
    let mut scene = busy();
    scene.project.read_only = true;
    scene
}

const SIZES: [(u16, u16); 2] = [(80, 24), (160, 45)];

fn check(name: &str, rig: impl Fn(u16, u16) -> Rig) {
    check_text(name, |width, height| rig(width, height).with_output().text());
}

fn check_text(name: &str, text: impl Fn(u16, u16) -> String) {
    let screens = SIZES.map(|(width, height)| {
        format!("{:═<1$}\n{2}\n", format!("═ {width}x{height} "), width.into(), text(width, height))
    });
    let text = screens.concat().replace(env!("CARGO_PKG_VERSION"), "X.Y.Z");
    insta::with_settings!({ prepend_module_to_snapshot => false, omit_expression => true }, { insta::assert_snapshot!(name, text) });
}

#[test]
fn every_screen() {
    for (name, scene, keys) in SCREENS {
        check(name, |width, height| {
            let mut rig = Rig::of(scene());
            rig.resize(width, height).press(keys);
            rig
        });
    }
}

#[test]
fn several_projects() {
    check("projects", |width, height| {
        let mut other = wide_characters();
        other.project.name = "storefront".into();
        let mut rig = Rig::of_all(vec![busy(), other]);
        rig.resize(width, height);
        rig
    });
}

#[test]
fn loading() {
    check("loading", |width, height| {
        let mut rig = Rig::loading(vec![Scene::new()]);
        rig.resize(width, height).send(Message::Engine(0, EngineUpdate::Loading { done: 41_000, total: 100_000 }));
        rig
    });
}

#[test]
fn changes_under_the_hand() {
    check("gone", |width, height| {
        let mut rig = Rig::of(calm());
        rig.resize(width, height).press("j enter");
        std::fs::remove_file(rig.scenes[0].sandbox.path(task_file("T-146"))).unwrap();
        rig.refresh();
        rig
    });
    check("renewed", |width, height| {
        let mut rig = Rig::of(busy());
        rig.resize(width, height).press("r");
        rig.scenes[0].task("T-142", "in_progress", 3000, "Backfill the currencies", "role: tester");
        rig.refresh().wait(1).press("y");
        rig
    });
}

#[test]
fn bad_news() {
    check("stale_and_failed", |width, height| {
        let mut rig = Rig::of(busy());
        let result = Err(Failure::Failed("cannot change T-142.yaml: No space left on device".into())).into();
        rig.resize(width, height)
            .press("r y")
            .wait(120)
            .send(Message::Engine(0, EngineUpdate::Applied { ticket: 1, result }));
        rig
    });
}

/// The viewer alone, on whatever `make` puts in the scene.
fn check_viewer(name: &str, label: &str, make: impl Fn(&Scene) -> EvidenceContent) {
    check(name, |width, height| {
        let (mut rig, scene) = (Rig::loading(Vec::new()), busy());
        rig.app = rig.app.viewing(Evidence { label: label.into(), subject: make(&scene) });
        rig.scenes.push(scene);
        rig.resize(width, height);
        rig
    });
}

#[test]
fn one_file() {
    let file =
        |name: &str| EvidenceContent::File { path: Path::new(ROOT).join(name), within: None, landing: OpenAt::End };
    let log = ".forseti/evidence/T-137/level1_test.log";
    check_viewer("view", log, |_| file(log));
    check_viewer("probes", "level2_probe.json", |scene| {
        let orders = r#"{"method": "GET", "path": "/orders", "status": 200, "ok": true, "body": "[]"}"#;
        let refunds = r#"{"method": "POST", "path": "/refunds", "status": 500, "ok": false, "body": "no ledger"}"#;
        scene
            .sandbox
            .write("level2_probe.json", format!(r#"{{"startup_ms": 840, "endpoints": [{orders}, {refunds}]}}"#));
        file("level2_probe.json")
    });
    check_viewer("diff", "git diff", |Scene { sandbox, .. }| {
        sandbox.write("src/total.rs", "fn total() -> u32 {\n    0\n}\n");
        sandbox.commit_all();
        sandbox.write("src/total.rs", "fn total() -> u32 {\n    lines().sum()\n}\n");
        sandbox.write("deploy.yml", "replicas: 9\n");
        let (root, scope_paths) = (sandbox.root.clone(), vec!["src".into()]);
        EvidenceContent::Diff { dir: root.clone(), root, branch: String::new(), scope_paths }
    });
}

/// In a terminal of its own, since the environment decides how a picture is drawn.
#[test]
fn picture() {
    let sandbox = Sandbox::new();
    let stripes = |_, y: u32| image::Rgb([(y / 2) as u8; 3]);
    image::RgbImage::from_fn(800, 480, stripes).save(sandbox.path("shot.png")).unwrap();
    check_text("picture", |width, height| {
        let mut terminal = Terminal::start(sandbox.in_terminal(BINARY, &["view", "shot.png"]), width, height);
        let text = terminal.see("800 × 480").see("? help").text();
        text.lines().map(str::trim_end).collect::<Vec<_>>().join("\n")
    });
}

#[test]
fn no_size_of_window_breaks_any_screen() {
    for (_, scene, keys) in SCREENS {
        let mut rig = Rig::of(scene());
        rig.press(keys);
        for width in [0, 1, 2, 3, 5, 9, 20, 43, 119, 120, 400] {
            for height in [0, 1, 2, 3, 5, 7, 12, 46] {
                rig.resize(width, height).buffer();
            }
        }
    }
}

#[test]
fn ascii_leaves_no_other_character_on_any_screen() {
    for (name, scene, keys) in SCREENS.iter().filter(|(name, ..)| !name.starts_with("wide")) {
        let mut scene = scene();
        scene.project.settings.ascii = true;
        let text = Rig::of(scene).resize(160, 45).press(keys).with_output().text();
        assert!(text.is_ascii(), "{name}:\n{text}");
    }
}
