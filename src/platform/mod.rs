//! Everything that depends on the operating system.

pub mod command;
pub mod files;
pub mod folder;
pub mod process;
pub mod session;
pub mod terminal;
pub mod tree;

use std::io;
use std::os::unix::process::CommandExt;
use std::process::Command;
use std::time::SystemTime;

use crate::model::Time;

pub fn now() -> Time {
    SystemTime::now().into()
}

/// Turns this process into `command`, and so returns only if that fails.
pub fn replace_process(command: &mut Command) -> io::Error {
    command.exec()
}

/// The command that shows a desktop notification. The words are arguments, never part of a script.
pub fn notification(title: &str, text: &str) -> Vec<String> {
    if cfg!(target_os = "macos") {
        let script = "on run argv\ndisplay notification (item 2 of argv) with title (item 1 of argv)\nend run";
        return ["osascript", "-e", script, "--", title, text].map(Into::into).into();
    }
    // A notification server reads its body as markup.
    let text = text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;");
    ["notify-send", "--app-name=swarmdeck", "--", title, &text].map(Into::into).into()
}

/// Gives the heap's free pages back to the system, before a long wait. glibc keeps them otherwise.
#[allow(unsafe_code)]
pub fn release_free_memory() {
    // SAFETY: it takes no pointer, and may be called at any time.
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    unsafe {
        libc::malloc_trim(0);
    }
}
