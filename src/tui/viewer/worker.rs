//! The viewer's thread. Requests come first; between them it searches, surveys and watches the file, and with nothing
//! open it sleeps.

use std::time::{Duration, Instant};

use crossbeam_channel::{Receiver, RecvTimeoutError, Sender};
use ratatui::layout::Size;

use super::content::{Rendering, ViewerContent};
use super::page::Body;
use super::{Screenful, ViewerAction, ViewerReply, ViewerRequest};
use crate::model::{Evidence, one_line};

/// How often the open file is looked at. Looking works on every kind of mount, which events do not.
const LOOK_EVERY: Duration = Duration::from_millis(200);
/// How long quitting waits for the thread, which may be stuck in a read of a dead mount.
const PARTING: Duration = Duration::from_secs(2);

/// The thread ends when this is dropped.
pub struct ViewerThread {
    requests: Sender<ViewerRequest>,
    /// Disconnects once the thread has removed its temporary files.
    ended: Receiver<()>,
}

impl ViewerThread {
    pub fn spawn(on_reply: impl Fn(ViewerReply) + Send + 'static) -> ViewerThread {
        let (sender, requests) = crossbeam_channel::unbounded();
        let (alive, ended) = crossbeam_channel::bounded(0);
        std::thread::spawn(move || {
            serve(&requests, &on_reply);
            drop(alive);
        });
        ViewerThread { requests: sender, ended }
    }

    pub fn send(&self, request: ViewerRequest) {
        // The thread ends early only by a panic, which ends the screen too.
        let _ = self.requests.send(request);
    }
}

impl Drop for ViewerThread {
    fn drop(&mut self) {
        // Hanging up ends the thread. One that overstays is left behind.
        self.requests = crossbeam_channel::bounded(0).0;
        let _ = self.ended.recv_timeout(PARTING);
    }
}

fn serve(requests: &Receiver<ViewerRequest>, reply: &dyn Fn(ViewerReply)) {
    let mut open: Option<OpenEvidence> = None;
    loop {
        let first = match &open {
            Some(opened) if opened.has_work() => requests.recv_timeout(Duration::ZERO),
            Some(opened) => requests.recv_deadline(opened.next_look),
            None => requests.recv().map_err(Into::into),
        };
        let mut batch: Vec<ViewerRequest> = match first {
            Ok(first) => [first].into_iter().chain(requests.try_iter()).collect(),
            Err(RecvTimeoutError::Timeout) => Vec::new(),
            Err(RecvTimeoutError::Disconnected) => return,
        };
        let superseded = batch.iter().rposition(|it| matches!(it, ViewerRequest::Open { .. } | ViewerRequest::Close));
        let changed = !batch.is_empty() || open.as_mut().is_some_and(OpenEvidence::tend);
        for request in batch.split_off(superseded.unwrap_or(0)) {
            match (request, &mut open) {
                (ViewerRequest::Open { ticket, evidence, size }, _) => {
                    open = Some(OpenEvidence::new(ticket, evidence, size))
                }
                (ViewerRequest::Close, _) => open = None,
                (ViewerRequest::Resize(size), Some(opened)) => opened.resize(size),
                (ViewerRequest::Do(motion), Some(opened)) => opened.act(motion).into_iter().for_each(reply),
                (_, None) => {}
            }
        }
        if changed && let Some(page) = open.as_mut().and_then(OpenEvidence::new_page) {
            reply(ViewerReply::Screenful(page));
        }
    }
}

struct OpenEvidence {
    ticket: u64,
    evidence: Evidence,
    size: Size,
    rendering: Rendering,
    content: ViewerContent,
    next_look: Instant,
    sent: Option<Screenful>,
}

impl OpenEvidence {
    fn new(ticket: u64, evidence: Evidence, size: Size) -> OpenEvidence {
        let content = ViewerContent::open(&evidence.subject, Rendering::Readable, size);
        OpenEvidence {
            ticket,
            evidence,
            size,
            rendering: Rendering::Readable,
            content,
            next_look: Instant::now() + LOOK_EVERY,
            sent: None,
        }
    }

    fn has_work(&self) -> bool {
        matches!(&self.content, ViewerContent::Text { reader, .. } if reader.has_work())
    }

    fn resize(&mut self, size: Size) {
        self.size = size;
        if let ViewerContent::Text { reader, .. } = &mut self.content {
            reader.resize(size);
        }
    }

    fn act(&mut self, motion: ViewerAction) -> Option<ViewerReply> {
        match (motion, &mut self.content) {
            (ViewerAction::ToggleRaw, _) => {
                self.rendering = if self.rendering == Rendering::Raw { Rendering::Readable } else { Rendering::Raw };
                self.content = ViewerContent::open(&self.evidence.subject, self.rendering, self.size);
            }
            (ViewerAction::Copy, ViewerContent::Text { reader, .. }) => {
                return Some(ViewerReply::Copy(reader.visible_text()));
            }
            (ViewerAction::Copy, ViewerContent::Picture(it)) => {
                return Some(ViewerReply::Copy(it.path.display().to_string()));
            }
            (ViewerAction::Copy, ViewerContent::Refused(why) | ViewerContent::Missing(why)) => {
                return Some(ViewerReply::Copy(why.clone()));
            }
            (ViewerAction::Pager, ViewerContent::Text { reader, .. }) => {
                return reader.for_pager().map(ViewerReply::Pager);
            }
            (motion, ViewerContent::Text { reader, .. }) => reader.act(motion),
            _ => {}
        }
        None
    }

    /// Does a little work, and looks at the file if that is due. Says whether the page may have changed.
    fn tend(&mut self) -> bool {
        let due = Instant::now() >= self.next_look;
        if due {
            self.next_look = Instant::now() + LOOK_EVERY;
        }
        match &mut self.content {
            ViewerContent::Text { reader, .. } if reader.has_work() => {
                let was_searching = reader.is_searching();
                reader.work();
                if due {
                    reader.refresh();
                }
                due || was_searching != reader.is_searching() || !reader.has_work()
            }
            ViewerContent::Text { reader, .. } => due && reader.refresh(),
            ViewerContent::Missing(_) if due => {
                self.content = ViewerContent::open(&self.evidence.subject, self.rendering, self.size);
                true
            }
            _ => false,
        }
    }

    /// The page, unless the screen already has it.
    fn new_page(&mut self) -> Option<Screenful> {
        let refusal = |why: String| Screenful { body: Body::Refusal(why), ..Screenful::default() };
        let page = match &mut self.content {
            ViewerContent::Text { reader, .. } => reader.page(),
            ViewerContent::Picture(picture) => match picture.draw(self.size) {
                Ok(it) => {
                    Screenful { status: picture.dimensions.clone(), body: Body::Picture(it), ..Screenful::default() }
                }
                Err(error) => refusal(format!("cannot draw the picture: {error}")),
            },
            ViewerContent::Refused(why) | ViewerContent::Missing(why) => refusal(why.clone()),
        };
        let title = format!(
            "{}{}",
            one_line(&self.evidence.label),
            if self.rendering == Rendering::Raw { " (raw)" } else { "" }
        );
        let page = Screenful { ticket: self.ticket, title, ..page };
        (self.sent.as_ref() != Some(&page)).then(|| self.sent.insert(page).clone())
    }
}
