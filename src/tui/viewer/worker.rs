//! The viewer's thread. Requests come first; between them it searches, surveys and watches the file, and with nothing
//! open it sleeps.

use std::time::{Duration, Instant};

use crossbeam_channel::{Receiver, RecvTimeoutError, Sender};
use ratatui::layout::Size;

use super::content::Content;
use super::page::Body;
use super::{Motion, Page, Reply, Request};
use crate::model::{Evidence, one_line};

/// How often the open file is looked at. Looking works on every kind of mount, which events do not.
const LOOK_EVERY: Duration = Duration::from_millis(200);
/// How long quitting waits for the thread, which may be stuck in a read of a dead mount.
const PARTING: Duration = Duration::from_secs(2);

/// The thread ends when this is dropped.
pub struct Worker {
    requests: Sender<Request>,
    /// Disconnects once the thread has removed its temporary files.
    ended: Receiver<()>,
}

impl Worker {
    pub fn spawn(on_reply: impl Fn(Reply) + Send + 'static) -> Worker {
        let (sender, requests) = crossbeam_channel::unbounded();
        let (alive, ended) = crossbeam_channel::bounded(0);
        std::thread::spawn(move || {
            serve(&requests, &on_reply);
            drop(alive);
        });
        Worker { requests: sender, ended }
    }

    pub fn send(&self, request: Request) {
        let _ = self.requests.send(request);
    }
}

impl Drop for Worker {
    fn drop(&mut self) {
        // Hanging up ends the thread.
        self.requests = crossbeam_channel::bounded(0).0;
        let _ = self.ended.recv_timeout(PARTING);
    }
}

fn serve(requests: &Receiver<Request>, reply: &dyn Fn(Reply)) {
    let mut open: Option<Viewing> = None;
    loop {
        let first = match &open {
            Some(viewing) if viewing.has_work() => requests.recv_timeout(Duration::ZERO),
            Some(viewing) => requests.recv_deadline(viewing.next_look),
            None => requests.recv().map_err(Into::into),
        };
        let mut batch: Vec<Request> = match first {
            Ok(first) => [first].into_iter().chain(requests.try_iter()).collect(),
            Err(RecvTimeoutError::Timeout) => Vec::new(),
            Err(RecvTimeoutError::Disconnected) => return,
        };
        let superseded = batch.iter().rposition(|it| matches!(it, Request::Open { .. } | Request::Close));
        let changed = !batch.is_empty() || open.as_mut().is_some_and(Viewing::tend);
        for request in batch.split_off(superseded.unwrap_or(0)) {
            match (request, &mut open) {
                (Request::Open { ticket, evidence, size }, _) => open = Some(Viewing::new(ticket, evidence, size)),
                (Request::Close, _) => open = None,
                (Request::Resize(size), Some(viewing)) => viewing.resize(size),
                (Request::Do(motion), Some(viewing)) => viewing.act(motion).into_iter().for_each(reply),
                (_, None) => {}
            }
        }
        if changed && let Some(page) = open.as_mut().and_then(Viewing::new_page) {
            reply(Reply::Page(page));
        }
    }
}

struct Viewing {
    ticket: u64,
    evidence: Evidence,
    size: Size,
    raw: bool,
    content: Content,
    next_look: Instant,
    sent: Option<Page>,
}

impl Viewing {
    fn new(ticket: u64, evidence: Evidence, size: Size) -> Viewing {
        let content = Content::open(&evidence.subject, false, size);
        Viewing { ticket, evidence, size, raw: false, content, next_look: Instant::now() + LOOK_EVERY, sent: None }
    }

    fn has_work(&self) -> bool {
        matches!(&self.content, Content::Text { reader, .. } if reader.has_work())
    }

    fn resize(&mut self, size: Size) {
        self.size = size;
        if let Content::Text { reader, .. } = &mut self.content {
            reader.resize(size);
        }
    }

    fn act(&mut self, motion: Motion) -> Option<Reply> {
        match (motion, &mut self.content) {
            (Motion::ToggleRaw, _) => {
                self.raw = !self.raw;
                self.content = Content::open(&self.evidence.subject, self.raw, self.size);
            }
            (Motion::Copy, Content::Text { reader, .. }) => return Some(Reply::Copy(reader.visible_text())),
            (Motion::Copy, Content::Picture(it)) => return Some(Reply::Copy(it.path.display().to_string())),
            (Motion::Copy, Content::Refused(why) | Content::Missing(why)) => return Some(Reply::Copy(why.clone())),
            (Motion::Pager, Content::Text { reader, .. }) => return reader.for_pager().map(Reply::Pager),
            (motion, Content::Text { reader, .. }) => reader.act(motion),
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
            Content::Text { reader, .. } if reader.has_work() => {
                let was_searching = reader.is_searching();
                reader.work();
                if due {
                    reader.refresh();
                }
                due || was_searching != reader.is_searching() || !reader.has_work()
            }
            Content::Text { reader, .. } => due && reader.refresh(),
            Content::Missing(_) if due => {
                self.content = Content::open(&self.evidence.subject, self.raw, self.size);
                true
            }
            _ => false,
        }
    }

    /// The page, unless the screen already has it.
    fn new_page(&mut self) -> Option<Page> {
        let refusal = |why: String| Page { body: Body::Refusal(why), ..Page::default() };
        let page = match &mut self.content {
            Content::Text { reader, .. } => reader.page(),
            Content::Picture(picture) => match picture.draw(self.size) {
                Ok(it) => Page { status: picture.dimensions.clone(), body: Body::Picture(it), ..Page::default() },
                Err(error) => refusal(format!("cannot draw the picture: {error}")),
            },
            Content::Refused(why) | Content::Missing(why) => refusal(why.clone()),
        };
        let title = format!("{}{}", one_line(&self.evidence.label), if self.raw { " (raw)" } else { "" });
        let page = Page { ticket: self.ticket, title, ..page };
        (self.sent.as_ref() != Some(&page)).then(|| self.sent.insert(page).clone())
    }
}
