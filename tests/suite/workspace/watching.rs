use std::fs;
use std::io::Write;
use std::os::unix::fs::symlink;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use crossbeam_channel::Receiver;
use swarmdeck::workspace::Workspace;

use crate::support::*;

/// A workspace, driven as the engine drives it.
struct Watching {
    workspace: Workspace,
    wakes: Receiver<()>,
    /// Holding this stalls the thread that receives events.
    stall: Arc<Mutex<()>>,
}

impl Watching {
    fn start(sandbox: &Sandbox) -> Watching {
        let (wake, wakes) = crossbeam_channel::bounded(1);
        let stall = Arc::new(Mutex::new(()));
        let (mut workspace, gate) = (Workspace::new(&sandbox.root, Some(&sandbox.home), &[]), stall.clone());
        workspace.watch(move || {
            wake.try_send(()).ok();
            drop(gate.lock());
        });
        workspace.scan(&|_, _| ());
        Watching { workspace, wakes, stall }
    }

    fn titles(&self) -> Vec<&str> {
        self.workspace.files().flat_map(|file| &file.document.tasks).map(|task| task.title.as_str()).collect()
    }

    #[track_caller]
    fn until(&mut self, mut holds: impl FnMut(&Watching) -> bool) {
        let deadline = Instant::now() + Duration::from_secs(120);
        while !holds(self) {
            assert!(Instant::now() < deadline, "gave up, with {:?}", self.titles());
            self.wakes.recv_deadline(self.workspace.next_due().min(deadline)).ok();
            self.workspace.catch_up();
        }
    }

    #[track_caller]
    fn shows(&mut self, titles: &[&str]) {
        self.until(|watching| watching.titles() == titles);
    }

    /// Outlasts the time in which a change that only a sweep had found would lead to polling.
    #[track_caller]
    fn stays_live(&mut self) {
        let end = Instant::now() + Duration::from_millis(2100);
        self.until(|_| Instant::now() > end);
        assert_eq!(self.workspace.polling(), None);
    }
}

#[test]
fn every_way_of_changing_a_file_is_announced() {
    let sandbox = Sandbox::new();
    let mut watching = Watching::start(&sandbox);
    sandbox.task("T-1", "title: In a new folder\n");
    watching.shows(&["In a new folder"]);
    sandbox.task("T-1", "title: In place\n");
    watching.shows(&["In place"]);

    sandbox.write("next", "title: By rename\n");
    fs::rename(sandbox.path("next"), sandbox.path(task_file("T-1"))).unwrap();
    watching.shows(&["By rename"]);
    fs::remove_file(sandbox.path(task_file("T-1"))).unwrap();
    watching.shows(&[]);

    for round in 0..20 {
        match round % 2 {
            0 => fs::remove_dir_all(sandbox.path(".kenaz")).unwrap(),
            _ => fs::rename(sandbox.path(".kenaz"), sandbox.path(format!("old-{round}"))).unwrap(),
        }
        for title in [format!("Remade {round}"), format!("Edited {round}")] {
            sandbox.task("T-2", &format!("title: {title}\n"));
            watching.shows(&[&title]);
        }
    }

    sandbox.write("shared/T-3.yaml", "title: Linked\n");
    symlink(sandbox.path("shared/T-3.yaml"), sandbox.path(task_file("T-3"))).unwrap();
    watching.shows(&["Edited 19", "Linked"]);
    sandbox.write("shared/T-3.yaml", "title: Through the link\n");
    watching.shows(&["Edited 19", "Through the link"]);
    watching.stays_live();
}

#[test]
fn files_in_fresh_folders_are_all_found() {
    let sandbox = Sandbox::new();
    sandbox.task("T-0", "title: First\n");
    let mut watching = Watching::start(&sandbox);
    std::thread::scope(|scope| {
        scope.spawn(|| {
            (1..200).for_each(|n| sandbox.write(format!(".kenaz/tasks/{n}/todo/T-{n}.yaml"), "title: More\n"))
        });
        watching.until(|watching| watching.titles().len() == 200);
    });
    watching.stays_live();
}

#[test]
fn a_moving_task_is_never_missing_or_doubled() {
    let sandbox = Sandbox::new();
    sandbox.write(".kenaz/tasks/0/T-1.yaml", "title: Moving\n");
    let mut watching = Watching::start(&sandbox);
    for round in 1..40 {
        let [from, to] = [round - 1, round].map(|folder| format!(".kenaz/tasks/{folder}/T-1.yaml"));
        if round % 2 == 0 {
            fs::create_dir(sandbox.path(&to).parent().unwrap()).unwrap();
            fs::rename(sandbox.path(from), sandbox.path(&to)).unwrap();
        } else {
            sandbox.write(&to, "title: Moving\n");
            watching.workspace.catch_up();
            assert_eq!(watching.titles(), ["Moving"]);
            fs::remove_file(sandbox.path(from)).unwrap();
        }
        watching.until(|watching| {
            assert_eq!(watching.titles(), ["Moving"]);
            watching.workspace.files().all(|file| *file.path == *to)
        });
    }
}

#[test]
fn a_broken_file_keeps_its_last_good_content() {
    let sandbox = Sandbox::new();
    sandbox.task("T-1", "title: Good\n");
    let mut watching = Watching::start(&sandbox);
    let broken = |watching: &Watching| watching.workspace.files().any(|file| file.broken.is_some());
    sandbox.task("T-1", "title: Bad\nnotes: [\n");
    watching.until(broken);
    assert_eq!(watching.titles(), ["Good"]);
    sandbox.task("T-1", "title: Good\n");
    watching.until(|watching| !broken(watching));
}

#[test]
#[cfg(target_os = "linux")]
fn half_a_write_is_not_shown_even_though_it_parses() {
    let sandbox = Sandbox::new();
    sandbox.task("T-1", "title: Before\n");
    let mut watching = Watching::start(&sandbox);
    let mut file = fs::File::create(sandbox.path(task_file("T-1"))).unwrap();
    file.write_all(b"title: Half").unwrap();
    watching.workspace.scan(&|_, _| ());
    assert_eq!(watching.titles(), ["Before"]);
    file.write_all(b" and the rest\n").unwrap();
    drop(file);
    watching.shows(&["Half and the rest"]);
}

#[test]
fn a_writer_that_never_closes_is_shown_in_the_end() {
    let sandbox = Sandbox::new();
    sandbox.task("T-1", "title: Before\n");
    let mut watching = Watching::start(&sandbox);
    let mut file = fs::File::create(sandbox.path(task_file("T-1"))).unwrap();
    file.write_all(b"title: Still open\n").unwrap();
    watching.shows(&["Still open"]);
}

#[test]
fn only_the_changed_file_is_read_again() {
    let sandbox = Sandbox::new();
    sandbox.task("T-1", "title: One\n");
    sandbox.task("T-2", "title: Two\n");
    let mut watching = Watching::start(&sandbox);
    let first = watching.workspace.files().next().unwrap().clone();
    sandbox.task("T-2", "title: Changed\n");
    watching.shows(&["One", "Changed"]);
    assert!(!watching.workspace.scan(&|_, _| ()));
    assert!(Arc::ptr_eq(&first, watching.workspace.files().next().unwrap()));
}

#[test]
fn a_change_that_no_event_announces_leads_to_polling() {
    let sandbox = Sandbox::new();
    sandbox.task("T-1", "title: Before\n");
    // A write through another hard link is as silent as one from the far side of a network mount.
    fs::hard_link(sandbox.path(task_file("T-1")), sandbox.home.join("far")).unwrap();
    let mut watching = Watching::start(&sandbox);
    sandbox.write(sandbox.home.join("far"), "title: Silent\n");
    watching.until(|watching| watching.workspace.polling().is_some());
    assert_eq!(watching.titles(), ["Silent"]);
    assert_eq!(watching.workspace.polling(), Some("no event announced a change to .kenaz/tasks/active/T-1.yaml"));
}

#[test]
#[cfg(target_os = "linux")]
fn nothing_is_missed_when_the_event_queue_overflows() {
    let sandbox = Sandbox::new();
    sandbox.task("T-1", "title: Before\n");
    let mut watching = Watching::start(&sandbox);
    let queue: usize = fs::read_to_string("/proc/sys/fs/inotify/max_queued_events").unwrap().trim().parse().unwrap();

    let stall = watching.stall.clone();
    let stalled = stall.lock();
    sandbox.task("T-1", "title: First\n");
    watching.wakes.recv().unwrap();
    // Equal events in a row are merged, so two files take turns.
    let noise = ["a", "b"].map(|name| fs::File::create(sandbox.path(name)).unwrap());
    noise.iter().cycle().take(queue + 10).for_each(|mut file| file.write_all(b".").unwrap());
    fs::remove_dir_all(sandbox.path(".kenaz")).unwrap();
    sandbox.task("T-2", "title: Unheard\n");
    drop(stalled);

    watching.shows(&["Unheard"]);
    sandbox.task("T-2", "title: Heard again\n");
    watching.shows(&["Heard again"]);
    watching.stays_live();
}

#[test]
fn other_files_can_wake_us_even_before_their_folder_exists() {
    let sandbox = Sandbox::new();
    let mut watching = Watching::start(&sandbox);
    let bell = sandbox.home.join("state/project/bell");
    watching.workspace.also_wake_for(std::slice::from_ref(&bell));
    for _ in 0..3 {
        sandbox.write(&bell, "ring");
        watching.wakes.recv_timeout(Duration::from_secs(120)).unwrap();
        watching.workspace.catch_up();
    }
}
