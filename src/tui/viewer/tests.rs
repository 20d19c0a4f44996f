//! The viewer through its requests and pages, on real files.

use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::time::Duration;

use crossbeam_channel::Receiver;
use ratatui::buffer::Buffer;
use ratatui::layout::{Rect, Size};
use ratatui::style::{Color, Modifier, Style};

use super::*;
use crate::model::{Agent, EvidenceContent, OpenAt};

const SIZE: Size = Size::new(60, 6);

struct Viewer {
    dir: tempfile::TempDir,
    worker: ViewerThread,
    replies: Receiver<ViewerReply>,
    page: Screenful,
}

impl Viewer {
    fn with(name: &str, content: impl AsRef<[u8]>, subject: impl FnOnce(PathBuf) -> EvidenceContent) -> Viewer {
        let dir = tempfile::tempdir().unwrap();
        fs::write(dir.path().join(name), content).unwrap();
        let (sender, replies) = crossbeam_channel::unbounded();
        let worker = ViewerThread::spawn(move |reply| drop(sender.send(reply)));
        let evidence = Evidence { label: name.into(), subject: subject(dir.path().join(name)) };
        worker.send(ViewerRequest::Open { ticket: 1, evidence, size: SIZE });
        Viewer { dir, worker, replies, page: Screenful::default() }
    }

    fn of(content: impl AsRef<[u8]>, landing: OpenAt) -> Viewer {
        Viewer::with("a.log", content, |path| EvidenceContent::File { path, within: None, landing })
    }

    fn path(&self) -> PathBuf {
        self.dir.path().join("a.log")
    }

    fn append(&mut self, text: &str) -> &mut Viewer {
        fs::File::options().append(true).open(self.path()).unwrap().write_all(text.as_bytes()).unwrap();
        self
    }

    fn act(&mut self, motion: ViewerAction) -> &mut Viewer {
        self.worker.send(ViewerRequest::Do(motion));
        self
    }

    fn search(&mut self, pattern: &str) -> &mut Viewer {
        self.act(ViewerAction::Search { pattern: pattern.into(), direction: Direction::Forwards })
    }

    fn buffer(&self) -> Buffer {
        let mut buffer = Buffer::empty(Rect::from((Default::default(), SIZE)));
        self.page.render(
            buffer.area,
            &mut buffer,
            &ViewerStyles { found: Style::new().reversed(), ..ViewerStyles::default() },
        );
        buffer
    }

    /// The rows without the scrollbar, then the scrollbar, then the status.
    fn text(&self) -> String {
        let buffer = self.buffer();
        let rows = buffer.content.chunks(SIZE.width.into()).map(|row| row.split_last().unwrap());
        let line = |cells: &[ratatui::buffer::Cell]| cells.iter().map(|cell| cell.symbol()).collect::<String>();
        let text: String = rows.clone().map(|(_, cells)| format!("{}\n", line(cells).trim_end())).collect();
        format!("{text}[{}] {}", rows.map(|(bar, _)| bar.symbol()).collect::<String>(), self.page.status)
    }

    #[track_caller]
    fn see(&mut self, text: &str) -> &mut Viewer {
        while !self.text().contains(text) {
            match self.replies.recv_timeout(Duration::from_secs(60)) {
                Ok(ViewerReply::Screenful(page)) => self.page = page,
                _ => panic!("no {text:?} in:\n{}", self.text()),
            }
        }
        self
    }
}

fn numbered(lines: usize) -> String {
    (1..=lines).map(|number| format!("line {number}\n")).collect()
}

#[test]
fn it_follows_until_scrolled_and_then_counts_new_lines() {
    let mut viewer = Viewer::of(numbered(100), OpenAt::End);
    viewer.see(" line 100\n[│││││┃] following").append("half").see(" half\n").append(" done\n").see(" half done\n[");
    viewer.act(ViewerAction::Scroll(-1)).see(" line 100\n[").append("a\nb\nc\n").see(" line 100\n[│││││┃] 3 new lines");
    viewer.act(ViewerAction::Page(9)).see(" c\n[│││││┃] following").act(ViewerAction::Top).see(" line 1\n line 2\n");
}

#[test]
fn it_survives_truncation_deletion_and_replacement() {
    let mut viewer = Viewer::of(numbered(100), OpenAt::Line(50));
    viewer.see("▌ 50 line 50");
    fs::write(viewer.path(), "afresh\n").unwrap();
    viewer.see("afresh").see("truncated");
    fs::remove_file(viewer.path()).unwrap();
    viewer.see("the file is gone").see("afresh");
    fs::write(viewer.path(), "rotated\n").unwrap();
    viewer.see("rotated").see("replaced");
}

#[test]
fn colours_are_kept_and_a_search_sees_through_them() {
    let text = format!("a\t\x1b[31mnee\x1b[0;8mdle\x1b[38:5:1m!\n{}Needle two\n{}", numbered(30), numbered(30));
    let mut viewer = Viewer::of(text, OpenAt::Line(1));
    assert_eq!(viewer.see(" a       needle!\n").buffer()[(9, 0)].fg, Color::Red);
    assert_eq!(viewer.buffer()[(12, 0)].modifier, Modifier::empty());
    let buffer = viewer.search("needle").see("▌a       needle").buffer();
    assert_eq!(
        (8..16).filter(|&x| buffer[(x, 0)].modifier == Modifier::REVERSED).collect::<Vec<_>>(),
        [9, 10, 11, 12, 13, 14]
    );
    viewer.act(ViewerAction::NextMatch).see("▌Needle two").act(ViewerAction::NextMatch).see("wrapped to the start");
    viewer.act(ViewerAction::PreviousMatch).see("▌Needle two").see("wrapped to the end");
    viewer.search("NEEDLE").see("no match for NEEDLE").search("(").see("not a regular expression: unclosed group");
}

#[test]
fn a_filter_keeps_the_real_line_numbers_and_limits_the_search() {
    let mut viewer = Viewer::of(numbered(60_000), OpenAt::End);
    viewer.act(ViewerAction::ToggleNumbers).act(ViewerAction::Filter("0000$".into()));
    viewer.see(" 10000 line 10000\n 20000 line 20000\n").search("line 3").see("▌30000 line 30000");
    viewer.act(ViewerAction::Filter("absent".into())).see("No line matches");
    viewer
        .act(ViewerAction::Filter(String::new()))
        .act(ViewerAction::End)
        .see(" 59999 line 59999\n 60000 line 60000\n");
}

#[test]
fn errors_are_marked_on_the_scrollbar_and_visited_in_turn() {
    let text = format!("ERROR expected\n{0}{0}error[E0308]: mismatched types\n{0}", numbered(100));
    let mut viewer = Viewer::of(text, OpenAt::FirstError);
    viewer.see("▌error[E0308]").see("[━││█").act(ViewerAction::NextError).see("▌ERROR expected");
    viewer.act(ViewerAction::PreviousError).see("▌error[E0308]");
}

#[test]
fn a_match_far_along_a_huge_line_is_brought_into_view_wrapped_or_not() {
    let mut viewer = Viewer::of(format!("{0}needle{0} end", "x".repeat((3 << 20) + 5000)), OpenAt::End);
    viewer.see("end").search("needle").see("needle").act(ViewerAction::ToggleWrap);
    assert!(viewer.act(ViewerAction::ToggleNumbers).see("▌  1 xxx").text().contains("needle"));
    viewer.act(ViewerAction::End).see("following").act(ViewerAction::NextMatch).see("needle");
}

#[test]
fn a_terabyte_opens_at_its_end_and_a_search_of_it_can_be_cancelled() {
    let mut viewer = Viewer::with("a.log", "", |path| {
        let mut file = fs::File::options().append(true).open(&path).unwrap();
        file.set_len(1 << 40).unwrap();
        file.write_all(b"\nthe \xff end\n").unwrap();
        EvidenceContent::File { path, within: None, landing: OpenAt::End }
    });
    viewer.see(" the \u{fffd} end\n").see("1.0 TiB").search("absent").see("searching at 0%");
    assert!(!viewer.act(ViewerAction::Cancel).see("cancelled").page.searching);
    viewer.act(ViewerAction::Filter("absent".into())).see("filtering").act(ViewerAction::Cancel).see("end\n");
}

#[test]
fn an_agents_stream_reads_as_a_transcript_until_raw_is_asked_for() {
    let said = r#"{"type":"assistant","message":{"content":[{"type":"text","text":"First\nthen \"second\""}]}}"#;
    let stream = format!("{said}\n{}\n", r#"{"type":"stream_event"}"#);
    let output = |path| EvidenceContent::Output { path, agent: Some(Agent::Claude), landing: OpenAt::End };
    let mut viewer = Viewer::with("a.log", stream, output);
    viewer.see(" First\n then \"second\"\n\n").search("n \"sec").see("▌then").search("assistant").see("no match");
    viewer.act(ViewerAction::ToggleRaw).see("stream_event");
}

#[test]
fn probes_are_a_table_that_does_not_trust_their_own_word() {
    let probes = r#"[{"path": "/a", "status": 200}, {"path": "/refunds", "status": 500, "ok": true, "body": "no"}]"#;
    let file = |path| EvidenceContent::File { path, within: None, landing: OpenAt::FirstError };
    let mut viewer = Viewer::with("level2_probe.json", probes, file);
    viewer.see("   PATH      STATUS\n ✓ /a        200\n▌✗ /refunds  500\n     body  no\n");
}

#[test]
fn a_picture_is_drawn_and_no_size_is_too_small() {
    let mut png = std::io::Cursor::new(Vec::new());
    image::RgbImage::from_pixel(400, 200, image::Rgb([200, 0, 0])).write_to(&mut png, image::ImageFormat::Png).unwrap();
    for (content, seen) in [(png.get_ref().as_slice(), "400 × 200"), ("語\t語\n".as_bytes(), "語")] {
        let mut viewer = Viewer::of(content, OpenAt::End);
        viewer.see(seen).act(ViewerAction::ToggleNumbers);
        for (width, height) in [(0, 0), (1, 1), (3, 0), (0, 3), (7, 1)] {
            viewer.worker.send(ViewerRequest::Resize(Size::new(width, height)));
            viewer.act(ViewerAction::Page(-1)).act(ViewerAction::Sideways(1)).act(ViewerAction::Copy);
            while let ViewerReply::Screenful(page) = viewer.replies.recv().unwrap() {
                let mut buffer = Buffer::empty(Rect::new(0, 0, width, height));
                page.render(buffer.area, &mut buffer, &ViewerStyles::default());
            }
        }
    }
    Viewer::of(&png.get_ref()[..60], OpenAt::End).see("cannot show");
}

#[test]
fn a_device_is_refused_and_a_missing_file_is_waited_for() {
    let at = |path: &Path| EvidenceContent::File { path: path.into(), within: None, landing: OpenAt::End };
    Viewer::with("a.log", "", |_| at(Path::new("/dev/zero"))).see("/dev/zero is not a regular file");
    let mut viewer = Viewer::with("b.log", "", |path| at(&path.with_file_name("a.log")));
    viewer.see("cannot open");
    fs::write(viewer.path(), "here now\n").unwrap();
    viewer.see("here now");
}
