//! Guarded writes against writers who take no lock.

use std::fs;
use std::io::{ErrorKind, Write};
use std::os::unix::fs::{MetadataExt, PermissionsExt, chown, symlink};
use std::path::PathBuf;

use swarmdeck::model::digest;
use swarmdeck::workspace::{create, remove, rewrite};

use crate::support::*;

/// Appends a line to `board`, calling `meanwhile` between each read and its write.
fn append(sandbox: &Sandbox, mut meanwhile: impl FnMut()) -> anyhow::Result<Vec<PathBuf>> {
    rewrite(&sandbox.path("board"), &sandbox.home, |old| {
        meanwhile();
        Ok([old, b"ours\n"].concat())
    })
}

fn listing(sandbox: &Sandbox) -> Vec<String> {
    fs::read_dir(&sandbox.root).unwrap().map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect()
}

#[test]
fn mode_owner_and_links_survive() {
    let sandbox = Sandbox::new();
    let real = sandbox.home.join("real");
    sandbox.write(&real, "old\n");
    symlink(&real, sandbox.path("board")).unwrap();
    // Only root can; anyone else checks that the file stays their own.
    chown(&real, Some(4321), Some(4321)).ok();
    fs::set_permissions(&real, fs::Permissions::from_mode(0o660)).unwrap();
    let identity = || real.metadata().map(|file| (file.mode(), file.uid(), file.gid())).unwrap();
    let before = identity();

    assert!(append(&sandbox, || ()).unwrap().is_empty());
    assert_eq!(sandbox.read(&real), "old\nours\n");
    assert!(sandbox.path("board").is_symlink());
    assert_eq!(identity(), before);
}

#[test]
fn a_writer_who_gets_in_first_is_built_upon() {
    let sandbox = Sandbox::new();
    sandbox.write("board", "old\n");
    let mut round = 0;
    append(&sandbox, || {
        round += 1;
        match round {
            1 => sandbox.write("board", "new\n"),
            2 => {
                sandbox.write("next", sandbox.read("board") + "renamed\n");
                fs::rename(sandbox.path("next"), sandbox.path("board")).unwrap();
            }
            _ => {}
        }
    })
    .unwrap();
    assert_eq!(sandbox.read("board"), "new\nrenamed\nours\n");
    assert_eq!(listing(&sandbox), ["board"]);
}

#[test]
#[cfg(target_os = "linux")]
fn a_writer_who_has_the_file_open_is_not_cut_off() {
    let sandbox = Sandbox::new();
    sandbox.write("board", "old\n");
    let mut open = None;
    let refusal = append(&sandbox, || open = fs::File::options().append(true).open(sandbox.path("board")).ok());
    assert!(format!("{:#}", refusal.unwrap_err()).contains("another program has it open for writing"));
    open.take().unwrap().write_all(b"theirs\n").unwrap();

    append(&sandbox, || ()).unwrap();
    assert_eq!(sandbox.read("board"), "old\ntheirs\nours\n");
}

#[test]
fn creating_never_replaces_and_removing_checks_the_content() {
    let sandbox = Sandbox::new();
    let path = sandbox.path("task");
    create(&path, b"first").unwrap();
    assert_eq!(create(&path, b"second").unwrap_err().kind(), ErrorKind::AlreadyExists);
    assert!(format!("{:#}", remove(&path, digest("second")).unwrap_err()).contains("changed since"));
    assert_eq!((sandbox.read("task"), listing(&sandbox)), ("first".into(), vec!["task".into()]));
    remove(&path, digest("first")).unwrap();
    assert!(listing(&sandbox).is_empty());
}

/// Far more collisions than whole commands can cause, so that every way of giving way is taken.
#[test]
#[cfg(target_os = "linux")]
fn writes_in_the_moment_of_the_swap_are_in_the_file_or_in_a_copy() {
    let sandbox = Sandbox::new();
    sandbox.write("board", "");
    let (mut kept, mut random) = (Vec::new(), fastrand::Rng::with_seed(1));
    let entries = 600;
    std::thread::scope(|scope| {
        let writer = scope.spawn(|| {
            for entry in 0..entries {
                let (line, board) = (format!("<{entry}>\n"), sandbox.path("board"));
                match entry % 3 {
                    0 => fs::File::options().append(true).open(board).unwrap().write_all(line.as_bytes()).unwrap(),
                    1 => sandbox.write(board, sandbox.read("board") + &line),
                    _ => {
                        sandbox.write("next", sandbox.read("board") + &line);
                        fs::rename(sandbox.path("next"), board).unwrap();
                    }
                }
                std::thread::sleep(std::time::Duration::from_micros(random.u64(0..1500)));
            }
        });
        while !writer.is_finished() {
            kept.extend(append(&sandbox, || ()).unwrap());
        }
    });
    let all: Vec<String> = kept.iter().chain([&sandbox.path("board")]).map(|file| sandbox.read(file)).collect();
    let lost: Vec<_> = (0..entries)
        .map(|entry| format!("<{entry}>"))
        .filter(|entry| !all.iter().rev().any(|text| text.contains(entry)))
        .collect();

    assert_eq!(lost, [""; 0]);
    assert_eq!(listing(&sandbox), ["board"]);
}
