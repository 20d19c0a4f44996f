//! How the screen behaves under the hand, at a clock that the test turns.

use crossterm::event::Event;
use serde_json::json;
use swarmdeck::actions::Action;
use swarmdeck::engine::{EngineUpdate, Failure};
use swarmdeck::tui::message::Message;

use super::rig::{Rig, Scene};
use super::scenes::{busy, calm, submit, wide_characters};

fn row_of(rig: &Rig, text: &str) -> usize {
    rig.text().lines().position(|row| row.contains(text)).unwrap()
}

fn paste(text: &str) -> Message {
    Message::Input(Event::Paste(text.into()))
}

#[test]
fn the_selection_follows_its_task_but_rows_wait_for_the_hand() {
    let mut rig = Rig::of(calm());
    rig.press("j j j").selects("T-149");
    let row = row_of(&rig, "T-149");

    rig.scenes[0].task("T-149", "failed", 0, "Export settlements as CSV", "");
    rig.refresh().selects("failed");
    assert_eq!(row_of(&rig, "T-149"), row);

    rig.wait(2).selects("T-149");
    assert_eq!(row_of(&rig, "T-149"), row_of(&rig, "NEEDS YOU") + 1);
    rig.press("2").shows("▌✗ T-149");
}

#[test]
fn a_task_that_nobody_chose_does_not_scroll_the_list_away_when_it_is_done() {
    let mut rig = Rig::of(busy());
    rig.selects("T-142").scenes[0].records.runs.clear();
    rig.scenes[0].task("T-142", "done", 0, "Backfill ledger currency column", "");
    rig.refresh().shows("NEEDS YOU").selects("T-137");
}

#[test]
fn a_task_that_disappears_leaves_the_cursor_nearby_and_its_page_says_so() {
    let mut rig = Rig::of(calm());
    rig.press("j enter");
    std::fs::remove_file(rig.scenes[0].sandbox.path(crate::support::task_file("T-146"))).unwrap();
    rig.refresh().shows("no longer in the project's files").press("r").shows("No task is selected");
    rig.press("esc").selects("T-144");
}

#[test]
fn a_dialog_is_tied_to_the_revision_that_it_showed() {
    let mut rig = Rig::of(busy());
    rig.press("r").shows("resume_count 1 → 2");
    rig.scenes[0].task("T-142", "in_progress", 3300, "Backfill ledger currency column", "resume_count: 2");
    rig.refresh().shows("resume_count 1 → 2").press("y").shows("so nothing was done").shows("resume_count 2 → 3");
    assert_eq!(rig.asked, []);

    rig.scenes[0].task("T-150", "done", 0, "Another task changes", "");
    rig.refresh().press("y");
    assert_eq!(rig.asked, [(0, Action::Resume(vec!["T-142".into()]))]);
}

#[test]
fn only_yes_says_yes_and_a_refusal_can_be_overruled() {
    let mut rig = Rig::of(calm());
    rig.press("j r").shows("Cannot resume").press("y r F").shows("Overruled").press("enter space r d").send(paste("y"));
    assert_eq!(rig.asked, []);
    rig.press("y");
    assert_eq!(rig.asked, [(0, Action::Resume(vec!["T-146".into()]))]);
}

#[test]
fn an_approval_covers_what_was_read_and_leaves_out_what_was_unticked() {
    let plan = |second: &str| {
        format!("---\ntitle: Two\ntasks:\n  - {{id: A, title: One}}\n  - {{id: B, title: {second}}}\n---\n")
    };
    let mut scene = Scene::new();
    submit(&mut scene, &plan("Two"), None);
    let mut rig = Rig::of(scene);
    rig.press("enter esc enter j space").selects("[ ] B");

    submit(&mut rig.scenes[0], &plan("Drop the database"), None);
    rig.refresh().shows("has changed while you were reading");
    rig.press("a").shows("has changed since it was shown").shows("+  - {id: B, title: Drop the database}").press("y");
    assert_eq!(rig.asked, []);

    rig.shows("Create kenaz task A").hides("Create kenaz task B").press("e").type_in("go").press("enter y");
    let [(_, Action::Approve { note, shown, left_out, .. })] = &rig.asked[..] else { panic!("{:?}", rig.asked) };
    assert_eq!((note.as_str(), &left_out[..]), ("go", &["B".into()][..]));
    assert_eq!(shown.as_ref().unwrap().text, plan("Drop the database"));
}

#[test]
fn typed_text_survives_a_refresh_a_stray_key_and_a_failure() {
    let mut rig = Rig::of(busy());
    rig.press("n").type_in("ask legal, quickly").refresh().press("ctrl-c").hides("ask legal");
    rig.press("j n").hides("ask legal").press("esc k n").shows("ask legal, quickly").press("enter y");
    let failure =
        |ticket| EngineUpdate::Applied { ticket, result: Err(Failure::Failed("the disk is full".into())).into() };
    rig.send(Message::Engine(0, failure(1))).wait(3600).shows("✗ the disk is full");
    rig.press("n").shows("ask legal, quickly");
}

#[test]
fn escape_and_a_quick_key_are_still_two_keys() {
    Rig::of(busy()).press("enter alt-j").selects("T-137");
}

#[test]
fn pasted_text_is_text() {
    let mut rig = Rig::of(busy());
    let before = rig.text();
    assert_eq!(rig.send(paste("ry\rq")).text(), before);
    rig.press("/").send(paste("retry\rwebhooks\r")).shows("filter › retry webhooks").selects("T-137");
    rig.press("esc n").send(paste("one\r\ntwo\x1b[2J")).press("enter y");
    assert_eq!(rig.asked[0].1.note(), "one\ntwo�[2J");
}

#[test]
fn the_filter_narrows_every_list_and_explains_a_mistake() {
    let mut rig = Rig::of(busy());
    rig.press("/").type_in("state:queued !export").shows("3 shown").hides("T-149").selects("T-143");
    rig.press("ctrl-u").type_in("state:x").shows("state:x is not one of");
    rig.press("ctrl-u").type_in("T-139").press("enter 4").selects("r-3").hides("r-2").press("esc").shows("r-2");
}

#[test]
fn marks_reach_across_projects() {
    let mut other = wide_characters();
    other.project.name = "storefront".into();
    let mut rig = Rig::of_all(vec![busy(), other]);
    rig.press("/").type_in("needs:stuck").press("enter *").shows("2 marked").press("r y").hides("marked");
    assert_eq!(rig.asked, [(0, Action::Resume(vec!["T-142".into()])), (1, Action::Resume(vec!["T-1".into()]))]);
}

#[test]
fn one_key_approves_each_marked_plan_once() {
    let mut rig = Rig::of(busy());
    rig.scenes[0].task("T-180", "proposed", 0, "Alone", "");
    rig.refresh().press("/").type_in("state:proposed").press("enter * a y");
    let ids: Vec<_> = rig.asked.iter().map(|(_, action)| format!("{action:?}")).collect();
    assert!(ids.len() == 2 && ids[0].contains("Approve { id: \"T-151\"") && ids[1].contains("T-180"), "{ids:?}");
}

#[test]
fn sorting_grouping_and_folding() {
    let mut rig = Rig::of(calm());
    rig.resize(80, 30).press("O").type_in("role").press("enter").shows("executor 7").shows("NO ROLE 1");
    rig.press("o").type_in("title").press("enter g").selects("Add the payouts table");
    rig.press("h").selects("▸ executor 7").hides("T-120").press("enter").selects("T-120");
}

#[test]
fn a_chain_of_ten_thousand_tasks_can_be_walked_to_its_end() {
    let task = |n: u32| json!({"id": format!("T-{n}"), "status": "pending", "blocked_by": Vec::from_iter((n > 1).then(|| format!("T-{}", n - 1)))});
    let scene = Scene::new();
    scene.file(".swarm/board.json", 0, &json!({"tasks": Vec::from_iter((1..=10_000).rev().map(task))}).to_string());
    let mut rig = Rig::of(scene);
    rig.selects("T-1 ").press("G").selects("T-10000").shows("QUEUED 10000");
    rig.press("2").shows("▌◌ T-10000").press("D").shows("WAVE 10000 · 1").shows("↑◌ T-9999");
    rig.shows("the critical path, 10000 tasks: T-1 → T-2");
}

#[test]
fn the_mouse_selects_opens_and_presses() {
    let mut rig = Rig::of(busy());
    rig.click("T-137").selects("T-137").click("Retry webhooks").shows("VERDICT");
    rig.click("2 Board").click("T-149").shows("▌○ T-149");
    rig.click("d dispatch").click("tester").shows("Dispatch tester on T-149").click("y yes");
    assert_eq!(rig.asked[0].1.verb(), "dispatch");
}

#[test]
fn a_pause_holds_the_news_back_and_loses_none() {
    let mut rig = Rig::of(calm());
    rig.press("p");
    rig.scenes[0].task("T-200", "failed", 0, "Broke meanwhile", "");
    rig.refresh().wait(40).shows("paused 40s").hides("T-200").press("p").shows("Broke meanwhile");
}

#[test]
fn a_silent_or_dead_engine_never_looks_live() {
    let mut rig = Rig::of(calm());
    rig.shows("live").wait(120).shows("stale 2m").refresh().shows("live");
    rig.send(Message::Engine(0, EngineUpdate::Died("the engine has crashed".into())));
    rig.shows("stale").shows("the engine has crashed").hides("nothing needs you");
}

#[test]
fn the_bell_rings_once_for_each_new_reason() {
    let mut rig = Rig::of(busy());
    rig.wait(10).refresh();
    assert_eq!((rig.bells, rig.app.title()), (0, "(4) payments - swarmdeck".into()));
    rig.scenes[0].task("T-200", "failed", 0, "One", "");
    rig.scenes[0].task("T-201", "blocked", 0, "Two", "");
    rig.wait(10).refresh().wait(10).refresh();
    assert_eq!((rig.bells, rig.app.title()), (1, "(6) payments - swarmdeck".into()));
}

#[test]
fn coming_back_offers_what_happened_since_the_last_key() {
    let mut rig = Rig::of(busy());
    rig.wait(3 * 3600).refresh().shows("w shows what happened while you were away");
    rig.press("w").shows("since Wed 14 Jan 03:12").hides("Sign webhook bodies");
    rig.press("enter").shows("Why ");
}

#[test]
fn a_run_s_sparkline_shows_when_it_wrote() {
    let mut rig = Rig::of(calm());
    rig.press("4").selects("▁▁▁▁▁▁▁▁");
    rig.scenes[0].file("runs/3/output.log", 0, &"more\n".repeat(500));
    rig.refresh().selects("▁▁▁▁▁▁▁█").wait(15).selects("▁▁▁▁█▁▁▁");
}

#[test]
fn the_help_can_be_searched_and_names_the_operator_s_own_keys() {
    let scene = calm();
    scene.sandbox.write(scene.sandbox.home.join("keymaps/default.toml"), "stop = 'K'");
    let mut rig = Rig::of(scene);
    rig.shows("K stop").press("? /").type_in("stop the run").shows("K               Stop the run").hides("Verify");
}
