//! Screenshots. The terminal is never asked what it can draw, because its answer would arrive among the keys and a
//! silent one would keep us waiting: its name says enough.

use std::io::Cursor;
use std::path::PathBuf;
use std::sync::Arc;
use std::{env, fmt};

use anyhow::{Context, Result, ensure};
use image::imageops::FilterType;
use image::{DynamicImage, ImageFormat, ImageReader};
use ratatui::buffer::Buffer;
use ratatui::layout::{Rect, Size};
use ratatui::widgets::Widget;
use ratatui_image::protocol::{Protocol, halfblocks::Halfblocks, iterm2::Iterm2, kitty::Kitty};
use ratatui_image::{FontSize, Image, Resize};

use crate::logs::Log;

const LARGEST_FILE: u64 = 64 << 20;
const LARGEST_DECODED: u64 = 256 << 20;
/// No screen shows more, so no more is kept.
const LONGEST_SIDE: u32 = 2560;
const USUAL_FONT: FontSize = FontSize::new(10, 20);

pub struct Picture {
    pub path: PathBuf,
    /// `1280 × 720`.
    pub dimensions: String,
    image: DynamicImage,
    drawn: Option<(Size, Drawing)>,
}

/// A picture encoded for the terminal at one size.
#[derive(Clone)]
pub struct Drawing(Arc<Protocol>);

impl Picture {
    /// `None` if the file does not begin like a picture.
    pub fn read(log: &Log) -> Result<Option<Picture>> {
        let Ok(format @ (ImageFormat::Png | ImageFormat::Jpeg)) = image::guess_format(&log.bytes(0..16)) else {
            return Ok(None);
        };
        let path = log.path().to_owned();
        ensure!(log.size() <= LARGEST_FILE, "{} is a picture of over {} MiB", path.display(), LARGEST_FILE >> 20);
        let mut reader = ImageReader::with_format(Cursor::new(log.bytes(0..log.size())), format);
        let mut limits = image::Limits::default();
        limits.max_alloc = Some(LARGEST_DECODED);
        reader.limits(limits);
        let mut image = reader.decode().with_context(|| format!("cannot show {}", path.display()))?;
        let dimensions = format!("{} × {}", image.width(), image.height());
        if image.width().max(image.height()) > LONGEST_SIDE {
            image = image.thumbnail(LONGEST_SIDE, LONGEST_SIDE);
        }
        Ok(Some(Picture { path, dimensions, image, drawn: None }))
    }

    pub fn draw(&mut self, size: Size) -> Result<Drawing> {
        if let Some((_, drawing)) = self.drawn.as_ref().filter(|(drawn, _)| *drawn == size) {
            return Ok(drawing.clone());
        }
        let (font, fit) = (font().unwrap_or(USUAL_FONT), Resize::Fit(Some(FilterType::Triangle)));
        let cells = fit.size_for(&self.image, font, Size::new(size.width.max(1), size.height.max(1)));
        let cells = Size::new(cells.width.max(1), cells.height.max(1));
        let pixels = || fit.resize(&self.image, font, cells, None);
        let var = |name| env::var(name).unwrap_or_default();
        let (term, program) = (var("TERM"), var("TERM_PROGRAM"));
        // A multiplexer inherits the variables of its terminal, but does not pass pictures on.
        let direct = !term.starts_with("screen") && var("TMUX").is_empty() && var("ZELLIJ").is_empty();
        let protocol = if direct && (term == "xterm-kitty" || term == "xterm-ghostty") {
            // One id, so that each picture replaces the last in the terminal's memory.
            Protocol::Kitty(Kitty::new(pixels(), cells, std::process::id(), false, false, false)?)
        } else if direct && (program == "iTerm.app" || program == "WezTerm" || var("LC_TERMINAL") == "iTerm2") {
            Protocol::ITerm2(Iterm2::new(pixels(), cells, false)?)
        } else {
            Protocol::Halfblocks(Halfblocks::new(self.image.clone(), cells)?)
        };
        Ok(self.drawn.insert((size, Drawing(Arc::new(protocol)))).1.clone())
    }
}

/// The size of a cell, which the kernel knows if the terminal has told it.
fn font() -> Option<FontSize> {
    let size = crate::platform::terminal::window_size()?;
    let (width, height) = (size.pixels_across.checked_div(size.columns)?, size.pixels_down.checked_div(size.rows)?);
    (width > 0 && height > 0).then(|| FontSize::new(width, height))
}

impl Drawing {
    pub fn render(&self, area: Rect, buf: &mut Buffer) {
        let margin = area.width.saturating_sub(self.0.size().width) / 2;
        Image::new(&self.0).render(Rect { x: area.x + margin, width: area.width - margin, ..area }, buf);
    }
}

impl PartialEq for Drawing {
    fn eq(&self, other: &Drawing) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

impl fmt::Debug for Drawing {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "Drawing({})", self.0.size())
    }
}
