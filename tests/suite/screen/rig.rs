//! The screen without a terminal, at a fixed moment: real files, read and inferred as the engine would.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::mpsc::channel;
use std::time::{Duration, SystemTime};

use chrono::{Local, TimeZone};
use crossterm::event::{Event, KeyCode, KeyModifiers, MouseButton, MouseEvent, MouseEventKind};
use ratatui::buffer::Buffer;
use ratatui::layout::{Rect, Size};
use swarmdeck::actions::Action;
use swarmdeck::engine::{EngineCommand, EngineUpdate};
use swarmdeck::infer::{Inputs, Observed, observe};
use swarmdeck::model::{
    Agent, Evidence, EvidenceContent, LogProgress, Project, Records, RunState, SearchedPlace, Settings, Snapshot, Time,
    VerifySettings,
};
use swarmdeck::tui::app::App;
use swarmdeck::tui::context::OutputPane;
use swarmdeck::tui::jobs::{BackgroundJob, JobResult};
use swarmdeck::tui::keymap::KeyPress;
use swarmdeck::tui::message::{Effect, Message};
use swarmdeck::tui::preferences::Preferences;
use swarmdeck::tui::theme::Colours;
use swarmdeck::tui::{text, viewer};
use swarmdeck::workspace::Workspace;

use crate::support::Sandbox;

/// Where a scene claims to be, so that no temporary path shows on screen.
pub const ROOT: &str = "/repo/payments";

/// 03:12:07 on the machine's own clock, so that every time zone shows the same.
pub fn now() -> Time {
    Time(Local.with_ymd_and_hms(2026, 1, 14, 3, 12, 7).unwrap().timestamp_millis())
}

pub fn ago(seconds: u64) -> Time {
    now() - Duration::from_secs(seconds)
}

pub struct Scene {
    pub sandbox: Sandbox,
    pub project: Project,
    pub records: Records,
    /// Changes the snapshot in ways that only an engine would.
    pub touch: fn(&mut Snapshot),
}

impl Scene {
    pub fn new() -> Scene {
        let checks = VerifySettings { test: Some(vec!["cargo".into(), "test".into()]), ..VerifySettings::default() };
        let project = Project {
            root: ROOT.into(),
            name: "payments".into(),
            agents: vec![Agent::Claude],
            checks,
            ..Project::default()
        };
        Scene { sandbox: Sandbox::new(), project, records: Records::default(), touch: |_| () }
    }

    pub fn file(&self, path: &str, age: u64, content: &str) {
        self.sandbox.write(path, content);
        let modified = SystemTime::UNIX_EPOCH + Duration::from_millis(ago(age).0 as u64);
        std::fs::File::open(self.sandbox.path(path)).unwrap().set_modified(modified).unwrap();
    }

    /// A Kenaz task. `more` is further YAML.
    pub fn task(&self, id: &str, status: &str, age: u64, title: &str, more: &str) {
        self.file(&crate::support::task_file(id), age, &format!("title: {title}\nstatus: {status}\n{more}"));
    }

    pub fn snapshot(&self, now: Time) -> Arc<Snapshot> {
        let mut workspace = Workspace::new(&self.sandbox.root, None, &[]);
        workspace.scan(&|_, _| ());
        let files: Vec<_> = workspace.files().cloned().collect();
        let mut records = self.records.clone();
        observe(&files, &self.project.settings, &mut records, &mut Observed::default());
        let output = records.runs.values().filter(|run| run.state == RunState::Running).map(|run| {
            let log = self.real(&run.log()).metadata().unwrap();
            (run.id, LogProgress { bytes: log.len(), at: log.modified().unwrap().into() })
        });
        let mut snapshot = Snapshot::infer(
            Inputs {
                project: self.project.clone().into(),
                files: &files,
                records: &records,
                plan_files: &Default::default(),
                output: output.collect(),
                exists: &|path| workspace.has(path),
                suspensions: &[],
                now,
                surroundings: Default::default(),
            },
            |_| Default::default(),
        );
        let places = workspace.searched_places().into_iter().filter(|(_, path, _)| path.is_relative());
        snapshot.searched = places.map(|(source, path, found)| SearchedPlace { source, path, found }).collect();
        (self.touch)(&mut snapshot);
        snapshot.into()
    }

    fn real(&self, path: &Path) -> PathBuf {
        path.strip_prefix(ROOT).map_or(path.into(), |inside| self.sandbox.path(inside))
    }

    fn real_evidence(&self, mut evidence: Evidence) -> Evidence {
        match &mut evidence.subject {
            EvidenceContent::File { path, within, .. } => {
                (*path, *within) = (self.real(path), Some(self.sandbox.root.clone()))
            }
            EvidenceContent::Output { path, .. } => *path = self.real(path),
            EvidenceContent::Diff { .. } => {}
        }
        evidence
    }
}

pub struct Rig {
    pub scenes: Vec<Scene>,
    pub app: App,
    pub now: Time,
    /// What the screen has asked the engines to do.
    pub asked: Vec<(usize, Action)>,
    pub bells: usize,
}

impl Rig {
    pub fn of(scene: Scene) -> Rig {
        Rig::of_all(vec![scene])
    }

    pub fn of_all(scenes: Vec<Scene>) -> Rig {
        let mut rig = Rig::loading(scenes);
        rig.refresh();
        rig
    }

    pub fn loading(scenes: Vec<Scene>) -> Rig {
        let names: Vec<&str> = scenes.iter().map(|scene| scene.project.name.as_str()).collect();
        let app = App::new(&names, Settings::default(), Preferences::default(), Size::new(80, 24), now());
        Rig { scenes, app, now: now(), asked: Vec::new(), bells: 0 }
    }

    /// Reads the scenes' files again.
    pub fn refresh(&mut self) -> &mut Rig {
        for project in 0..self.scenes.len() {
            self.send(Message::Engine(project, EngineUpdate::Snapshot(self.scenes[project].snapshot(self.now))));
        }
        self
    }

    pub fn send(&mut self, message: Message) -> &mut Rig {
        let mut effects = self.app.update(message, self.now);
        effects.extend(self.app.prepare());
        effects.into_iter().for_each(|effect| self.carry_out(effect));
        self
    }

    fn carry_out(&mut self, effect: Effect) {
        let (scene, home) = (&self.scenes[0], self.scenes[0].sandbox.home.clone());
        let answer = match effect {
            Effect::Job(BackgroundJob::Excerpt(evidence)) => {
                match BackgroundJob::Excerpt(scene.real_evidence(evidence.clone())).run(&home) {
                    Some(JobResult::Excerpt(_, line)) => Some(JobResult::Excerpt(evidence, line)),
                    other => other,
                }
            }
            Effect::Job(BackgroundJob::Head(branch)) => Some(JobResult::Head(branch, Some("9f3c2e1aa".into()))),
            Effect::Job(BackgroundJob::Revise { edit, .. }) => {
                BackgroundJob::Revise { root: scene.sandbox.root.clone(), edit }.run(&home)
            }
            Effect::Job(job) => job.run(&home),
            Effect::Engine(project, EngineCommand::Apply { request, .. }) => {
                return self.asked.push((project, request.action));
            }
            Effect::Ring => return self.bells += 1,
            _ => return,
        };
        answer.into_iter().for_each(|answer| _ = self.send(Message::JobDone(answer)));
    }

    pub fn wait(&mut self, seconds: u64) -> &mut Rig {
        self.now = self.now + Duration::from_secs(seconds);
        self.send(Message::Tick)
    }

    pub fn resize(&mut self, width: u16, height: u16) -> &mut Rig {
        self.send(Message::Resize(Size::new(width, height)))
    }

    /// Presses keys that are spelled as in a keymap.
    pub fn press(&mut self, keys: &str) -> &mut Rig {
        for key in keys.split_whitespace() {
            self.send(Message::Input(Event::Key(key.parse::<KeyPress>().unwrap().into())));
        }
        self
    }

    pub fn type_in(&mut self, text: &str) -> &mut Rig {
        text.chars().for_each(|c| _ = self.send(Message::Input(Event::Key(KeyCode::Char(c).into()))));
        self
    }

    /// Clicks where the screen shows this text.
    #[track_caller]
    pub fn click(&mut self, text: &str) -> &mut Rig {
        let screen = self.text();
        let place =
            screen.lines().zip(0..).find_map(|(line, row)| Some((text::width(&line[..line.find(text)?]) as u16, row)));
        let (column, row) = place.unwrap_or_else(|| panic!("no {text:?} in\n{screen}"));
        let kind = MouseEventKind::Down(MouseButton::Left);
        self.send(Message::Input(Event::Mouse(MouseEvent { kind, column, row, modifiers: KeyModifiers::NONE })))
    }

    /// Has the viewer fill its pane. It is asked only now, so that no page for an earlier size can turn up.
    pub fn with_output(&mut self) -> &mut Rig {
        let Some(OutputPane { ticket, evidence, size, .. }) = &self.app.cx.output else { return self };
        let (sender, replies) = channel();
        let viewer = viewer::ViewerThread::spawn(move |reply| _ = sender.send(reply));
        let evidence = self.scenes[0].real_evidence(evidence.clone());
        viewer.send(viewer::ViewerRequest::Open { ticket: *ticket, evidence, size: *size });
        let settled =
            |reply: &viewer::ViewerReply| matches!(reply, viewer::ViewerReply::Screenful(page) if !page.searching);
        self.send(Message::Viewer(replies.iter().find(settled).unwrap()))
    }

    pub fn buffer(&self) -> Buffer {
        let mut buffer = Buffer::empty(Rect::new(0, 0, self.app.cx.size.width, self.app.cx.size.height));
        self.app.draw(&mut buffer, Colours::On);
        buffer
    }

    pub fn text(&self) -> String {
        let buffer = self.buffer();
        let row = |cells: &[ratatui::buffer::Cell]| {
            let (mut line, mut at) = (String::new(), 0);
            while let Some(cell) = cells.get(at) {
                line += cell.symbol();
                at += text::width(cell.symbol()).max(1);
            }
            line.trim_end().to_owned()
        };
        buffer.content.chunks(buffer.area.width.max(1).into()).map(row).collect::<Vec<_>>().join("\n")
    }

    #[track_caller]
    pub fn shows(&mut self, text: &str) -> &mut Rig {
        assert!(self.text().contains(text), "no {text:?} in\n{}", self.text());
        self
    }

    #[track_caller]
    pub fn hides(&mut self, text: &str) -> &mut Rig {
        assert!(!self.text().contains(text), "{text:?} is in\n{}", self.text());
        self
    }

    /// Checks that the cursor is on a row with this text.
    #[track_caller]
    pub fn selects(&mut self, text: &str) -> &mut Rig {
        assert!(self.text().lines().any(|row| row.starts_with('▌') && row.contains(text)), "{text}:\n{}", self.text());
        self
    }
}
