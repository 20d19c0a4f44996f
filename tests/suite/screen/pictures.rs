//! The pictures in `docs/`, taken of the real program showing `swarmdeck demo`.
//!
//! `UPDATE_DOCS=1 cargo test --test suite pictures` writes them. Otherwise this only checks that it could.

use std::fmt::Write;

use vt100::{Cell, Color, Screen};

use crate::support::*;

const CELL: (u16, u16) = (9, 19);
const MARGIN: u16 = 14;
const GROUND: &str = "#11151c";

#[test]
fn pictures() {
    let sandbox = Sandbox::new();
    sandbox.configure("theme = 'dark'");
    let mut terminal = Terminal::start(sandbox.in_terminal(BINARY, &["demo"]), 136, 34);
    let take = |name: &str, terminal: &mut Terminal| {
        // The clock's next tick means that the frame before it has arrived whole.
        let clock = |screen: &Screen| screen.contents_between(0, 126, 0, 136);
        let before = clock(&terminal.screen());
        let picture = svg(&terminal.until("the clock ticks", |screen| clock(screen) != before).screen());
        assert!(!picture.contains(BINARY), "the picture {name} shows a path of this machine");
        if std::env::var_os("UPDATE_DOCS").is_some() {
            std::fs::write(format!("{}/docs/{name}.svg", env!("CARGO_MANIFEST_DIR")), picture).unwrap();
        }
    };
    let select = |terminal: &mut Terminal, id: &str| {
        terminal.press(&format!("/{id}{ENTER}")).see("1 shown").press(ESCAPE).lose("shown").see_row(&["▌", id]);
    };
    terminal.see("need you");
    select(&mut terminal, "T-148");
    terminal.press("d").see("which role").press(ENTER).see("PROMPT");
    terminal.press("y").see("✓ Dispatch");
    select(&mut terminal, "T-137");
    take("tasks", terminal.see("failures:"));
    take("board", terminal.press("2").see("[2 Board]"));
    take("plan", terminal.press("3\r").see("[x]"));
    take("approve", terminal.press("a").see("y yes"));
    terminal.quit();
}

fn colour(colour: Color, otherwise: &str) -> String {
    match colour {
        Color::Rgb(r, g, b) => format!("#{r:02x}{g:02x}{b:02x}"),
        Color::Idx(number) => ["#8f99a6", "#ff7b72", "#6fcf87", "#e8b04a", "#6cb6ff", "#d2a8ff", "#56d4dd", "#e6edf3"]
            [usize::from(number % 8)]
        .into(),
        Color::Default => otherwise.into(),
    }
}

/// The lines of a box-drawing character, as a path from the cell's middle. Fonts leave gaps between rows.
fn strokes(symbol: &str) -> Option<&'static str> {
    Some(match symbol {
        "─" | "━" => "m-4.5 0h9",
        "│" | "┃" => "m0 -9.5v19",
        "├" => "h4.5m-4.5 -9.5v19",
        "┌" | "╭" => "m4.5 0h-4.5v9.5",
        "╮" => "m-4.5 0h4.5v9.5",
        "╰" => "m4.5 0h-4.5v-9.5",
        "╯" => "m-4.5 0h4.5v-9.5",
        "▌" | "▐" => "m0 -9.5v19",
        _ => return None,
    })
}

fn svg(screen: &Screen) -> String {
    let (rows, columns) = (screen.size().0.get(), screen.size().1.get());
    let (width, height) = (columns * CELL.0 + 2 * MARGIN, rows * CELL.1 + 2 * MARGIN);
    let mut svg = format!(
        "<svg xmlns=\"http://www.w3.org/2000/svg\" viewBox=\"0 0 {width} {height}\" font-size=\"15\" \
         font-family=\"DejaVu Sans Mono,Menlo,Consolas,monospace\">\n\
         <rect width=\"{width}\" height=\"{height}\" rx=\"8\" fill=\"{GROUND}\"/>\n"
    );
    for row in 0..rows {
        let y = MARGIN + row * CELL.1;
        let cells: Vec<(u16, &Cell)> =
            (0..columns).map(|at| (MARGIN + at * CELL.0, screen.cell(row, at).unwrap())).collect();
        let paints = |cell: &Cell| {
            let (ink, ground) = (colour(cell.fgcolor(), "#c9d1d9"), colour(cell.bgcolor(), GROUND));
            if cell.inverse() { (ground, ink) } else { (ink, ground) }
        };
        for run in cells.chunk_by(|a, b| paints(a.1).1 == paints(b.1).1).filter(|run| paints(run[0].1).1 != GROUND) {
            let (x, width, fill) = (run[0].0, run.len() as u16 * CELL.0, paints(run[0].1).1);
            writeln!(svg, "<rect x=\"{x}\" y=\"{y}\" width=\"{width}\" height=\"{}\" fill=\"{fill}\"/>", CELL.1)
                .unwrap();
        }
        // Each word is placed by itself, so that no font's own widths can push a column out of line.
        let is_letter =
            |cell: &Cell| cell.contents().bytes().all(|byte| byte.is_ascii_graphic()) && cell.has_contents();
        let alike = |a: &Cell, b: &Cell| (is_letter(a) && is_letter(b)) || (a.contents() == "─" && b.contents() == "─");
        for run in cells.chunk_by(|a, b| alike(a.1, b.1) && (paints(a.1), a.1.bold()) == (paints(b.1), b.1.bold())) {
            let ((x, first), ink) = (run[0], paints(run[0].1).0);
            let text: String = run.iter().map(|(_, cell)| cell.contents()).collect();
            if let Some(path) = strokes(first.contents()) {
                let (more, thick) =
                    ((run.len() as u16 - 1) * CELL.0, if "━┃▌▐".contains(first.contents()) { 3 } else { 1 });
                writeln!(
                    svg,
                    "<path d=\"M{}.5 {}.5{path}h{more}\" stroke=\"{ink}\" stroke-width=\"{thick}\" fill=\"none\"/>",
                    x + 4,
                    y + 9
                )
                .unwrap();
            } else if !text.trim().is_empty() {
                let weight = if first.bold() { " font-weight=\"bold\"" } else { "" };
                let text = text.replace('&', "&amp;").replace('<', "&lt;");
                writeln!(svg, "<text x=\"{x}\" y=\"{}\" fill=\"{ink}\"{weight}>{text}</text>", y + 14).unwrap();
            }
        }
    }
    svg + "</svg>\n"
}
