use std::ffi::OsString;
use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant, SystemTime};

use serde_json::Value;

pub const BINARY: &str = env!("CARGO_BIN_EXE_swarmdeck");

/// The program under test. `SWARMDECK_BINARY` names another build, to show that a test fails on it.
pub fn binary() -> String {
    std::env::var("SWARMDECK_BINARY").unwrap_or_else(|_| BINARY.into())
}

/// The only programs on a sandbox's `PATH`, so that no test can find a real agent.
const TOOLS: &[&str] =
    &["sh", "cat", "sleep", "touch", "mkdir", "rm", "mv", "env", "sed", "grep", "git", "true", "false"];

pub struct Sandbox {
    _dir: tempfile::TempDir,
    pub root: PathBuf,
    pub home: PathBuf,
    /// The one folder on `PATH`.
    pub bin: PathBuf,
}

/// A finished command.
#[derive(Debug)]
pub struct Finished {
    pub code: i32,
    pub out: String,
    pub err: String,
}

impl Sandbox {
    pub fn new() -> Sandbox {
        let dir = tempfile::tempdir().unwrap();
        let [root, home, bin] = ["payments", "home", "bin"].map(|name| {
            let folder = dir.path().canonicalize().unwrap().join(name);
            fs::create_dir(&folder).unwrap();
            folder
        });
        let sandbox = Sandbox { _dir: dir, root, home, bin };
        sandbox.allow(TOOLS);
        symlink(binary(), sandbox.bin.join("swarmdeck")).unwrap();
        sandbox
    }

    /// A sandbox whose project is a copy of `fixtures/<name>`.
    pub fn of(fixture: &str) -> Sandbox {
        let sandbox = Sandbox::new();
        copy_tree(&Path::new(env!("CARGO_MANIFEST_DIR")).join("fixtures").join(fixture), &sandbox.root);
        sandbox
    }

    /// Puts more of the machine's programs on `PATH`.
    pub fn allow(&self, programs: &[&str]) {
        for program in programs {
            let found = which::which(program).unwrap_or_else(|_| panic!("this test needs {program}"));
            symlink(found, self.bin.join(program)).unwrap();
        }
    }

    pub fn path(&self, file: impl AsRef<Path>) -> PathBuf {
        self.root.join(file)
    }

    pub fn write(&self, file: impl AsRef<Path>, content: impl AsRef<[u8]>) {
        let path = self.path(file);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content).unwrap();
    }

    pub fn read(&self, file: impl AsRef<Path>) -> String {
        fs::read_to_string(self.path(file)).unwrap()
    }

    /// Writes a Kenaz task file.
    pub fn task(&self, id: &str, yaml: &str) {
        self.write(task_file(id), yaml);
    }

    /// Writes the user's configuration, which needs no trust.
    pub fn configure(&self, toml: &str) {
        self.write(self.home.join(".config/swarmdeck/config.toml"), toml);
    }

    /// Puts a shell script on `PATH`.
    pub fn script(&self, name: &str, body: &str) {
        // Written by a child: a file that any thread here has open for writing cannot be executed.
        let path = self.bin.join(name);
        let mut write = Command::new("/bin/sh");
        write.args(["-c", "printf '#!/bin/sh\\n%s\\n' \"$1\" > \"$0\""]).arg(&path).arg(body);
        assert!(write.status().unwrap().success());
        fs::set_permissions(path, fs::Permissions::from_mode(0o755)).unwrap();
    }

    /// Makes a file look as if it was last modified this long ago.
    pub fn age(&self, file: impl AsRef<Path>, age: Duration) {
        fs::File::open(self.path(file)).unwrap().set_modified(SystemTime::now() - age).unwrap();
    }

    /// The whole environment of anything that runs in the sandbox.
    pub fn environment(&self) -> Vec<(&'static str, OsString)> {
        vec![("HOME", self.home.clone().into()), ("PATH", self.bin.clone().into()), ("TZ", "UTC".into())]
    }

    pub fn program(&self, program: &str, args: &[&str]) -> Command {
        let mut command = Command::new(program);
        command.args(args).current_dir(&self.root).env_clear().envs(self.environment()).stdin(Stdio::null());
        command
    }

    pub fn command(&self, args: &[&str]) -> Command {
        self.program(&binary(), args)
    }

    pub fn run(&self, args: &[&str]) -> Finished {
        finish(&mut self.command(args))
    }

    /// Runs a command that must exit 0, and returns what it printed.
    #[track_caller]
    pub fn ok(&self, args: &[&str]) -> String {
        let finished = self.run(args);
        assert_eq!(finished.code, 0, "{args:?}: {finished:?}");
        finished.out
    }

    /// Runs a command that must be refused, and returns the reason.
    #[track_caller]
    pub fn refused(&self, args: &[&str]) -> String {
        let finished = self.run(args);
        assert_eq!(finished.code, 3, "{args:?}: {finished:?}");
        finished.err
    }

    /// Runs a command with `--json`.
    #[track_caller]
    pub fn json(&self, args: &[&str]) -> Value {
        serde_json::from_str(&self.ok(&[args, &["--json"]].concat())).unwrap()
    }

    /// One task of `status --json`.
    #[track_caller]
    pub fn status_of(&self, id: &str) -> Value {
        let status = self.json(&["status"]);
        let task = status["tasks"].as_array().unwrap().iter().find(|task| task["id"] == id);
        task.unwrap_or_else(|| panic!("no {id} in {status:#}")).clone()
    }

    /// The kinds of attention that a task needs.
    #[track_caller]
    pub fn needs(&self, id: &str) -> Vec<String> {
        let task = self.status_of(id);
        task["attention"].as_array().unwrap().iter().map(|item| item["kind"].as_str().unwrap().into()).collect()
    }

    /// Kills a command that has changed task A and is waiting at the board, whose folder is kept locked meanwhile.
    #[track_caller]
    pub fn kill_at_the_board(&self, args: &[&str], new_status: &str) {
        let folder = fs::File::open(self.path(".swarm")).unwrap();
        folder.lock().unwrap();
        let mut command = self.command(args).spawn().unwrap();
        wait_until("A has its new status", || self.read(task_file("A")).contains(new_status));
        command.kill().and_then(|()| command.wait()).and_then(|_| folder.unlock()).unwrap();
    }

    #[track_caller]
    pub fn git(&self, args: &[&str]) -> String {
        let identity = ["-c", "user.name=Test", "-c", "user.email=test@example.com"];
        let finished = finish(&mut self.program("git", &[&identity, args].concat()));
        assert_eq!(finished.code, 0, "git {args:?}: {finished:?}");
        finished.out
    }

    /// Makes the project a git repository with everything in it committed.
    pub fn commit_all(&self) {
        self.git(&["init", "--quiet", "--initial-branch=main"]);
        self.git(&["add", "--all"]);
        self.git(&["commit", "--quiet", "--allow-empty", "--message=Start"]);
    }
}

pub fn task_file(id: &str) -> String {
    format!(".kenaz/tasks/active/{id}.yaml")
}

pub fn finish(command: &mut Command) -> Finished {
    let output = command.output().unwrap();
    let [out, err] = [output.stdout, output.stderr].map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
    Finished { code: output.status.code().unwrap_or(-1), out, err }
}

/// Waits for a condition. The limit is far above any honest wait, even on a crowded machine.
#[track_caller]
pub fn wait_until(what: &str, mut holds: impl FnMut() -> bool) {
    let deadline = Instant::now() + Duration::from_secs(120);
    let mut pause = Duration::from_millis(5);
    while !holds() {
        assert!(Instant::now() < deadline, "gave up waiting until {what}");
        std::thread::sleep(pause);
        pause = (pause * 2).min(Duration::from_millis(200));
    }
}

fn copy_tree(from: &Path, to: &Path) {
    fs::create_dir_all(to).unwrap();
    for entry in fs::read_dir(from).unwrap().map(Result::unwrap) {
        if entry.file_type().unwrap().is_dir() {
            copy_tree(&entry.path(), &to.join(entry.file_name()));
        } else {
            fs::copy(entry.path(), to.join(entry.file_name())).unwrap();
        }
    }
}
