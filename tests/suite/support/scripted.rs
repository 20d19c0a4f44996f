//! A project whose agent and checks are shell scripts, seen only from outside: the binary, files, git and SQLite.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::Seek;
use std::ops::{Deref, DerefMut};
use std::path::{Path, PathBuf};
use std::process::{Child, Command};
use std::sync::atomic::{AtomicUsize, Ordering};

use rustix::process::{Pid, Signal, kill_process};
use serde_json::Value;
use sysinfo::{ProcessRefreshKind, ProcessesToUpdate, System, UpdateKind};

use super::{Finished, Sandbox, finish, wait_until};

pub const BRANCH: &str = "swarmdeck/integration";
pub const DRIVE: [&str; 4] = ["autopilot", "--mode", "drive", "--until-idle"];

/// An agent that writes a file named after its task.
pub const WRITES_A_FILE: &str = r#"echo "round $round" > "$id.txt""#;
/// Checks that fail on the word `bad` in any `.txt` file.
pub const REJECTS_BAD: &str =
    r#"for file in *.txt; do if grep -qs bad "$file"; then echo "error: $file is bad"; exit 1; fi; done"#;

/// What every script can use. `hold NAME` waits until a script or the test has called `signal NAME`.
/// `take_number TEXT` sets `$number` to one that no other process gets, and keeps the text in `number-N`.
const HELPERS: &str = r#"id=$SWARMDECK_TASK_ID
signal() { touch "$HOME/$1"; }
hold() { until [ -e "$HOME/$1" ]; do [ -d "$HOME" ] || exit 9; sleep 0.05; done; }
hold_until_landed() {
    until git cat-file -e "swarmdeck/integration:$1" 2> /dev/null; do [ -d "$HOME" ] || exit 9; sleep 0.05; done
}
take_number() {
    set -C; number=1
    until { echo "$*" > "$HOME/number-$number"; } 2> /dev/null; do [ -d "$HOME" ] || exit 9; number=$((number + 1)); done
    set +C
}
"#;

/// Counts the task's rounds in `$round` and keeps each prompt in the file `$prompt`.
const AGENT_PRELUDE: &str = r#"round=1
while [ -e "$HOME/prompt-$id-$round" ]; do round=$((round + 1)); done
prompt="$HOME/prompt-$id-$round"; cat > "$prompt"
"#;

pub struct Scripted(Sandbox);

impl Deref for Scripted {
    type Target = Sandbox;
    fn deref(&self) -> &Sandbox {
        &self.0
    }
}

impl DerefMut for Scripted {
    fn deref_mut(&mut self) -> &mut Sandbox {
        &mut self.0
    }
}

impl Drop for Scripted {
    fn drop(&mut self) {
        self.kill_everything();
    }
}

impl From<Sandbox> for Scripted {
    fn from(sandbox: Sandbox) -> Scripted {
        Scripted(sandbox)
    }
}

impl Scripted {
    /// A project with these queued tasks, which is not in git until `commit_all`.
    pub fn new(tasks: &[&str], agent: &str, check: &str) -> Scripted {
        let project = Scripted(Sandbox::new());
        project.agent(agent);
        project.check(check);
        project.settings("");
        project.write(".gitignore", ".kenaz\n.swarm\n.forseti\n");
        project.write("README", "hello\n");
        for id in tasks {
            project.queue(id, "");
        }
        project
    }

    /// The same, committed to the branch `main`.
    pub fn in_git(tasks: &[&str], agent: &str, check: &str) -> Scripted {
        let project = Scripted::new(tasks, agent, check);
        project.commit_all();
        project
    }

    /// Puts a script on `PATH` that can use [`HELPERS`].
    pub fn helper(&self, name: &str, body: &str) {
        self.script(name, &format!("{HELPERS}{body}"));
    }

    pub fn agent(&self, body: &str) {
        self.helper("agent", &format!("{AGENT_PRELUDE}{body}"));
    }

    pub fn check(&self, body: &str) {
        self.helper("check", body);
    }

    /// Has `body` run in place of git, which it finds at `$git`.
    pub fn wrap_git(&self, body: &str) {
        let real = fs::read_link(self.bin.join("git")).unwrap();
        fs::remove_file(self.bin.join("git")).unwrap();
        self.helper("git", &format!("git='{}'\n{body}", real.display()));
    }

    /// `more` is TOML with dotted keys, such as `limits.max_runs = 1`.
    pub fn settings(&self, more: &str) {
        self.configure(&format!("verify.test = ['check']\nroles.executor.command = ['agent']\n{more}\n"));
    }

    /// Writes a queued task with these further fields.
    pub fn queue(&self, id: &str, fields: &str) {
        self.task(id, &format!("title: Task {id}\nstatus: pending\n{fields}\n"));
    }

    pub fn signal(&self, name: &str) {
        self.write(self.home.join(name), "");
    }

    pub fn signalled(&self, name: &str) -> bool {
        self.home.join(name).exists()
    }

    #[track_caller]
    pub fn hold(&self, name: &str) {
        wait_until(&format!("a script signals {name}"), || self.signalled(name));
    }

    /// The lines that scripts have appended to a file in `HOME`.
    pub fn logged(&self, name: &str) -> Vec<String> {
        if !self.signalled(name) {
            return Vec::new();
        }
        self.read(self.home.join(name)).lines().map(Into::into).collect()
    }

    pub fn numbers_taken(&self) -> usize {
        (1..).take_while(|number| self.signalled(&format!("number-{number}"))).count()
    }

    /// How many times the agent has started on a task.
    pub fn rounds(&self, id: &str) -> usize {
        (1..).take_while(|round| self.signalled(&format!("prompt-{id}-{round}"))).count()
    }

    #[track_caller]
    pub fn prompt(&self, id: &str, round: usize) -> String {
        assert!(round <= self.rounds(id), "{id} had no round {round}\n{}", self.ok(&["journal"]));
        self.read(self.home.join(format!("prompt-{id}-{round}")))
    }

    pub fn start(&self, args: &[&str]) -> Background {
        Background::start(&mut self.command(args))
    }

    /// Lets `drive` work until it is idle, and returns what it printed.
    #[track_caller]
    pub fn night(&self) -> String {
        let finished = self.start(&DRIVE).finish();
        assert_eq!(finished.code, 0, "{finished:?}");
        self.settle();
        finished.out
    }

    /// Dispatches a task, waits until it is handed in, and returns its worktree if it has one.
    #[track_caller]
    pub fn work_on(&self, id: &str) -> Option<PathBuf> {
        self.ok(&["dispatch", id]);
        self.settle();
        self.assert_states(&[(id, "verifying")]);
        self.runs_of(id, "executor").last().unwrap()["worktree"].as_str().map(Into::into)
    }

    /// Waits until no run is alive and every process has gone.
    #[track_caller]
    pub fn settle(&self) {
        let is_live = |run: &Value| run["state"] == "queued" || run["state"] == "running";
        wait_until("the runs are over", || self.is_quiet() && !self.all_runs().iter().any(is_live) && self.is_quiet());
    }

    pub fn all_runs(&self) -> Vec<Value> {
        self.json(&["runs"])["runs"].as_array().unwrap().clone()
    }

    pub fn runs_of(&self, id: &str, role: &str) -> Vec<Value> {
        self.all_runs().into_iter().filter(|run| run["task"] == id && run["role"] == role).collect()
    }

    #[track_caller]
    pub fn show(&self, id: &str) -> Value {
        self.json(&["show", id])
    }

    #[track_caller]
    pub fn state(&self, id: &str) -> String {
        self.status_of(id)["state"].as_str().unwrap().into()
    }

    #[track_caller]
    pub fn assert_states(&self, expected: &[(&str, &str)]) {
        for (id, state) in expected {
            assert_eq!(self.state(id), *state, "{id}\n{}", self.story());
        }
    }

    /// What happened, for the message of a failed assertion.
    pub fn story(&self) -> String {
        ["status", "runs", "journal"].map(|command| self.run(&[command]).out).join("\n")
    }

    pub fn problems(&self) -> Vec<String> {
        let status = self.json(&["status"]);
        status["problems"].as_array().unwrap().iter().map(|it| it["message"].as_str().unwrap().into()).collect()
    }

    pub fn has_branch(&self) -> bool {
        !self.git(&["branch", "--list", BRANCH]).is_empty()
    }

    /// The files that the integration branch adds to the checked-out one or changes.
    pub fn landed_files(&self) -> Vec<String> {
        if !self.has_branch() {
            return Vec::new();
        }
        self.git(&["diff", "--name-only", &format!("HEAD...{BRANCH}")]).lines().map(Into::into).collect()
    }

    #[track_caller]
    pub fn on_branch(&self, file: &str) -> String {
        self.git(&["show", &format!("{BRANCH}:{file}")])
    }

    /// The state folder of the only project that has one.
    #[track_caller]
    pub fn state_folder(&self) -> PathBuf {
        let entries = fs::read_dir(self.home.join(".local/state/swarmdeck")).unwrap();
        let mut folders: Vec<PathBuf> = entries.map(|entry| entry.unwrap().path()).collect();
        folders.retain(|folder| !folder.is_symlink() && folder.join("store.sqlite").exists());
        assert_eq!(folders.len(), 1, "{folders:?}");
        folders.remove(0)
    }

    #[track_caller]
    pub fn database(&self) -> rusqlite::Connection {
        rusqlite::Connection::open(self.state_folder().join("store.sqlite")).unwrap()
    }

    /// Whether this text is in a commit on any ref, or in a file of the state folder other than a log or a prompt.
    pub fn still_has(&self, text: &str) -> bool {
        let mut grep = self.program("grep", &["-rqF", "--exclude=*.log", "--exclude=prompt.md", "--exclude=store.*"]);
        self.git(&["log", "--all", "--patch", "-m"]).contains(text)
            || finish(grep.arg(text).arg(self.state_folder())).code == 0
    }

    /// The processes that work in this sandbox. Its folder is private, so the test started each, directly or not.
    fn processes(&self) -> Vec<Pid> {
        let mut system = System::new().unwrap();
        let folders = ProcessRefreshKind::nothing().without_tasks().with_cwd(UpdateKind::Always);
        system.refresh_processes_specifics(ProcessesToUpdate::All, true, folders);
        let sandbox = self.home.parent().unwrap();
        let ours = system.processes().values().filter(|it| it.cwd().is_some_and(|cwd| cwd.starts_with(sandbox)));
        ours.filter_map(|process| Pid::from_raw(process.pid().as_u32() as i32)).collect()
    }

    pub fn is_quiet(&self) -> bool {
        self.processes().is_empty()
    }

    /// Ends swarmdeck, its agents, its checks and its gits at one blow, as a power cut would.
    pub fn kill_everything(&self) {
        while let processes @ [_, ..] = &self.processes()[..] {
            // All are stopped first, so that none lives to react to another's death.
            for signal in [Signal::STOP, Signal::KILL] {
                for &pid in processes {
                    // It may have ended by itself since it was listed.
                    let _ = kill_process(pid, signal);
                }
            }
        }
    }
}

/// A command that runs beside the test. Dropping it kills it.
pub struct Background {
    child: Child,
    outputs: [File; 2],
}

impl Background {
    pub fn start(command: &mut Command) -> Background {
        let outputs = [(); 2].map(|()| tempfile::tempfile().unwrap());
        command.stdout(outputs[0].try_clone().unwrap()).stderr(outputs[1].try_clone().unwrap());
        Background { child: command.spawn().unwrap(), outputs }
    }

    pub fn has_ended(&mut self) -> bool {
        self.child.try_wait().unwrap().is_some()
    }

    #[track_caller]
    pub fn finish(mut self) -> Finished {
        wait_until("the command has ended", || self.has_ended());
        let [out, err] = self.outputs.each_mut().map(|file| {
            file.rewind().unwrap();
            std::io::read_to_string(file).unwrap()
        });
        Finished { code: self.child.wait().unwrap().code().unwrap_or(-1), out, err }
    }
}

impl Drop for Background {
    fn drop(&mut self) {
        let _ = (self.child.kill(), self.child.wait());
    }
}

/// The content of each file under a folder, by its path from there. Links are left out.
pub fn files_in(folder: &Path) -> BTreeMap<PathBuf, String> {
    let mut files = BTreeMap::new();
    for entry in fs::read_dir(folder).unwrap().map(Result::unwrap) {
        let (name, kind) = (PathBuf::from(entry.file_name()), entry.file_type().unwrap());
        if kind.is_dir() {
            files.extend(files_in(&entry.path()).into_iter().map(|(path, content)| (name.join(path), content)));
        } else if kind.is_file() {
            files.insert(name, String::from_utf8_lossy(&fs::read(entry.path()).unwrap()).into());
        }
    }
    files
}

/// Tries every case, a few at a time, and fails at the end with those that failed.
#[track_caller]
pub fn try_each<T: Sync + std::fmt::Debug>(cases: &[T], test: impl Fn(&T) + Sync) {
    let next = AtomicUsize::new(0);
    let work = || {
        let mut failed = Vec::new();
        while let Some(case) = cases.get(next.fetch_add(1, Ordering::Relaxed)) {
            if std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| test(case))).is_err() {
                eprintln!("That was the case {case:?}.");
                failed.push(case);
            }
        }
        failed
    };
    let failed: Vec<&T> = std::thread::scope(|scope| {
        [(); 3].map(|()| scope.spawn(work)).into_iter().flat_map(|worker| worker.join().unwrap()).collect()
    });
    assert!(failed.is_empty(), "{} of {} cases failed: {failed:?}", failed.len(), cases.len());
}
