//! Keeping a night going when the operator has left: past a logout, and without the machine going to sleep.

use std::fs;
use std::path::Path;
use std::process::{Child, Command, Stdio};

use super::process;

/// While it lives, the machine does not suspend itself. The system lets go when this process ends in any way.
pub struct KeptAwake(Child);

impl KeptAwake {
    /// `None` where the system does not offer that.
    pub fn start() -> Option<KeptAwake> {
        let words: &[&str] = if cfg!(target_os = "macos") {
            &["caffeinate", "-i"]
        } else {
            &["systemd-inhibit", "--what=sleep:idle", "--who=swarmdeck", "--why=The autopilot is on a shift"]
        };
        // `cat` ends when our end of its input closes.
        let mut command = Command::new(words[0]);
        command.args(&words[1..]).arg("cat").stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null());
        process::in_own_group(&mut command).spawn().ok().map(KeptAwake)
    }
}

impl Drop for KeptAwake {
    fn drop(&mut self) {
        drop(self.0.stdin.take());
        let _ = self.0.try_wait();
    }
}

/// How to keep runs alive, if systemd would end this process along with its login.
pub fn logout_advice() -> Option<String> {
    let in_login = fs::read_to_string("/proc/self/cgroup").ok()?.contains("/session-");
    let advice = "systemd ends a login's processes here. Run `loginctl enable-linger` once, and then start swarmdeck \
                  as `systemd-run --user --scope swarmdeck`";
    (in_login && ends_processes_at_logout(Path::new("/"))).then(|| advice.into())
}

/// The last `KillUserProcesses` counts. The packaged file has the built-in default, as a comment.
fn ends_processes_at_logout(root: &Path) -> bool {
    let folders = ["usr/lib/systemd", "run/systemd", "etc/systemd"].map(|folder| root.join(folder));
    let listed = folders.iter().filter_map(|folder| fs::read_dir(folder.join("logind.conf.d")).ok());
    let mut drop_ins: Vec<_> = listed.flatten().flatten().map(|file| file.path()).collect();
    drop_ins.sort_by_key(|file| file.file_name().map(ToOwned::to_owned));
    let files = folders.iter().map(|folder| folder.join("logind.conf")).chain(drop_ins);
    let text: String = files.filter_map(|file| fs::read_to_string(file).ok()).map(|text| text + "\n").collect();
    let value = |key: &str| text.lines().filter_map(|line| line.trim().strip_prefix(key)).next_back().map(str::trim);
    matches!(value("KillUserProcesses=").or(value("#KillUserProcesses=")), Some("yes" | "true" | "on" | "1"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_drop_in_overrules_the_packaged_default() {
        let root = tempfile::tempdir().unwrap();
        let folder = root.path().join("etc/systemd");
        fs::create_dir_all(folder.join("logind.conf.d")).unwrap();
        assert!(!ends_processes_at_logout(root.path()));
        fs::write(folder.join("logind.conf"), "[Login]\n#KillUserProcesses=yes\n").unwrap();
        assert!(ends_processes_at_logout(root.path()));
        fs::write(folder.join("logind.conf.d/keep.conf"), "[Login]\nKillUserProcesses=no\n").unwrap();
        assert!(!ends_processes_at_logout(root.path()));
    }
}
