//! Opens a piece of evidence as whatever it turns out to be.

use std::io::{self, Write};

use anyhow::Result;
use ratatui::layout::Size;
use regex::bytes::Regex;
use tempfile::NamedTempFile;

use super::picture::Picture;
use super::reader::Reader;
use super::{diff, probes};
use crate::logs::{self, Log};
use crate::model::{EvidenceContent, OpenAt, one_line};
use crate::verify::Scope;
use crate::{agents, git};

#[derive(Clone, Copy, PartialEq)]
pub enum Rendering {
    Readable,
    /// A transcript, table or picture is shown as the bytes that it is.
    Raw,
}

pub enum ViewerContent {
    /// Text that we made up for the purpose lies in a temporary file, and is read like any log.
    Text {
        reader: Box<Reader>,
        _made: Option<NamedTempFile>,
    },
    Picture(Picture),
    /// Why it cannot be shown.
    Refused(String),
    /// The same for a file that may yet appear, as a run's log does a moment after the run.
    Missing(String),
}

impl ViewerContent {
    pub fn open(subject: &EvidenceContent, rendering: Rendering, size: Size) -> ViewerContent {
        try_open(subject, rendering, size).unwrap_or_else(|error| {
            let why = one_line(&format!("{error:#}")).into();
            let missing = error.downcast_ref::<io::Error>().is_some_and(|it| it.kind() == io::ErrorKind::NotFound);
            if missing && !matches!(subject, EvidenceContent::Diff { .. }) {
                ViewerContent::Missing(why)
            } else {
                ViewerContent::Refused(why)
            }
        })
    }
}

fn try_open(subject: &EvidenceContent, rendering: Rendering, size: Size) -> Result<ViewerContent> {
    let read = |log, errors: &Regex, landing, made| ViewerContent::Text {
        reader: Box::new(Reader::new(log, errors.clone(), landing, size)),
        _made: made,
    };
    let made_up = |text: String, errors: &Regex, landing| -> Result<ViewerContent> {
        let mut file = NamedTempFile::with_prefix("swarmdeck-")?;
        file.write_all(text.as_bytes())?;
        Ok(read(Log::open(file.path(), None)?, errors, landing, Some(file)))
    };
    let readable = rendering == Rendering::Readable;
    match subject {
        EvidenceContent::Output { path, agent, landing } => {
            let log = Log::open(path, None)?.with_renderer(agents::renderer(if readable { *agent } else { None }));
            Ok(read(log, logs::errors(), *landing, None))
        }
        EvidenceContent::File { path, within, landing } => {
            let log = Log::open(path, within.as_deref())?;
            if readable && let Some(picture) = Picture::read(&log)? {
                Ok(ViewerContent::Picture(picture))
            } else if readable && let Some(table) = probes::table(&log) {
                let landing = if *landing == OpenAt::FirstError { *landing } else { OpenAt::Line(1) };
                made_up(table, &Regex::new(probes::FAILED)?, landing)
            } else {
                Ok(read(log, logs::errors(), *landing, None))
            }
        }
        EvidenceContent::Diff { root, dir, branch, scope_paths } => {
            let text = diff::annotate(&git::diff(root, dir, branch)?, &Scope::new(scope_paths));
            made_up(text, &Regex::new(diff::STRAY)?, OpenAt::Line(1))
        }
    }
}
