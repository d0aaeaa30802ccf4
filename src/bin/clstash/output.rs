//! The terminal. Results go to standard output; progress, remarks and errors to standard error.
//! Names, paths and logs come from users and drivers, so their control characters are escaped.

use std::fmt::Display;
use std::fs::File;
use std::io::{Read, Write};
use std::path::Path;
use std::process::ExitCode;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use clap::builder::styling::{AnsiColor, Styles};
use clstash::{ErrorKind, OutcomeKind};
use console::{Style, style};
use indicatif::{ProgressBar, ProgressStyle};
use serde::Serialize;
use tabled::settings::object::Columns;
use tabled::settings::{Alignment, Padding};

use crate::args::Global;

pub const HELP_STYLES: Styles = Styles::styled()
    .header(AnsiColor::Green.on_default().bold())
    .usage(AnsiColor::Green.on_default().bold())
    .literal(AnsiColor::Cyan.on_default().bold())
    .placeholder(AnsiColor::Cyan.on_default());

static QUIET: AtomicBool = AtomicBool::new(false);
static JSON: AtomicBool = AtomicBool::new(false);

pub fn start(global: &Global) {
    QUIET.store(global.quiet, Ordering::Relaxed);
    JSON.store(global.json, Ordering::Relaxed);
}

/// A result of a command. One value is behind both its JSON and its text, so they cannot disagree.
pub trait Report: Serialize {
    /// Prints it for a person.
    fn print(&self);
}

/// Prints `result` as text, or under `--json` as one line of JSON.
pub fn report(result: &impl Report) -> anyhow::Result<()> {
    if JSON.load(Ordering::Relaxed) {
        return json(result);
    }
    result.print();
    Ok(())
}

/// A result whose text is a row of a table.
pub trait Row: Serialize {
    /// As [`Table::new`] takes them.
    const TITLES: &[&str];

    fn cells(&self) -> impl IntoIterator<Item = String>;
}

/// Prints `rows` as a table, or under `--json` as a line of JSON for each.
pub fn list<R: Row>(rows: &[R]) -> anyhow::Result<()> {
    if JSON.load(Ordering::Relaxed) {
        return rows.iter().try_for_each(json);
    }
    table(rows);
    Ok(())
}

/// Prints `rows` as a table, unless there are none.
pub fn table<R: Row>(rows: &[R]) {
    if !rows.is_empty() {
        let mut table = Table::new(R::TITLES);
        rows.iter().for_each(|row| table.row(row.cells()));
        table.print();
    }
}

/// An error that is the fault of the command line: exit status 2.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Usage(pub String);

/// Prints the error that ends the command, and gives the exit status for it.
pub fn fail(cause: &anyhow::Error) -> ExitCode {
    error(format_args!("{cause:#}"));
    let kind = cause.downcast_ref().map(clstash::Error::kind);
    ExitCode::from(if cause.is::<Usage>() || kind == Some(ErrorKind::Setting) {
        2
    } else {
        1
    })
}

/// One line of results, as it is: escape users' text in it with [`clean`].
pub fn line(text: impl Display) {
    bytes(format!("{text}\n").as_bytes());
}

/// Results, as they are. A reader that has gone, as after `| head`, loses them, and the work
/// still ends with its own status.
pub fn bytes(bytes: &[u8]) {
    let mut stdout = std::io::stdout().lock();
    if let Err(cause) = stdout.write_all(bytes).and_then(|()| stdout.flush())
        && cause.kind() != std::io::ErrorKind::BrokenPipe
    {
        error(format_args!("cannot write the output: {cause}"));
        std::process::exit(1);
    }
}

/// One JSON value on one line.
pub fn json(value: &impl Serialize) -> anyhow::Result<()> {
    line(serde_json::to_string(value)?);
    Ok(())
}

/// Fails if writing results to `path` would lose something else, as after a slip of the hand.
/// Earlier results of the same kind are known by the `mark` near their start.
pub fn check_replaceable(path: &Path, mark: &str) -> Result<(), Usage> {
    let mut start = Vec::new();
    if path.is_file() {
        let _ = File::open(path).and_then(|file| file.take(64 << 10).read_to_end(&mut start));
    }
    if start.is_empty() || String::from_utf8_lossy(&start).contains(mark) {
        return Ok(());
    }
    let path = path.display();
    Err(Usage(format!(
        "{path} exists and holds something else; name another file, or remove it"
    )))
}

pub fn error(message: impl Display) {
    tell(style("error:").red(), message);
}

pub fn warning(message: impl Display) {
    tell(style("warning:").yellow(), message);
}

pub fn note(message: impl Display) {
    if !QUIET.load(Ordering::Relaxed) {
        tell(style("note:").cyan(), message);
    }
}

fn tell(label: console::StyledObject<&str>, message: impl Display) {
    let text = format!(
        "{} {}\n",
        label.bold().for_stderr(),
        clean_lines(&message.to_string())
    );
    let _ = std::io::stderr().write_all(text.as_bytes());
}

/// `text` on one line, with its control characters escaped.
pub fn clean(text: impl Display) -> String {
    clstash::plumbing::printable(&text.to_string())
}

/// As [`clean`], but lines and tabs stay: for logs and sources.
pub fn clean_lines(text: &str) -> String {
    let clean_line = |line: &str| line.split('\t').map(clean).collect::<Vec<_>>().join("\t");
    text.lines().map(clean_line).collect::<Vec<_>>().join("\n")
}

/// A bar on standard error. It is hidden when that is no terminal, and by `--quiet`.
pub fn progress(length: u64, verb: &'static str) -> ProgressBar {
    let template = "{prefix:>12.green.bold} [{bar:28}] {pos}/{len} {elapsed:>3} {wide_msg}";
    let look = ProgressStyle::with_template(template)
        .expect("a valid template")
        .progress_chars("=> ");
    if QUIET.load(Ordering::Relaxed) || !console::user_attended_stderr() {
        return ProgressBar::hidden();
    }
    let bar = ProgressBar::new(length).with_style(look).with_prefix(verb);
    bar.enable_steady_tick(Duration::from_millis(250));
    bar.with_finish(indicatif::ProgressFinish::AndClear)
}

pub fn outcome_style(kind: OutcomeKind) -> Style {
    match kind {
        OutcomeKind::Hit => Style::new().green().bold(),
        OutcomeKind::Miss => Style::new().yellow().bold(),
        OutcomeKind::Bypass => Style::new().magenta().bold(),
    }
}

/// A number and its noun: `1 hit`, `2 misses`, `0 entries`.
pub fn count(number: impl Display, noun: &str) -> String {
    match (number.to_string().as_str(), noun.strip_suffix('y')) {
        ("1", _) => format!("1 {noun}"),
        (_, Some(stem)) => format!("{number} {stem}ies"),
        _ if noun.ends_with('s') => format!("{number} {noun}es"),
        _ => format!("{number} {noun}s"),
    }
}

pub fn milliseconds(time: Duration) -> f64 {
    time.as_micros() as f64 / 1e3
}

/// Three or so digits and a unit: `0.42 ms`, `131 ms`, `2.50 s`, `14 min`.
pub fn human_time(time: Duration) -> String {
    match time.as_secs_f64() {
        seconds @ ..0.01 => format!("{:.2} ms", seconds * 1e3),
        seconds @ ..0.1 => format!("{:.1} ms", seconds * 1e3),
        seconds @ ..1.0 => format!("{:.0} ms", seconds * 1e3),
        seconds @ ..10.0 => format!("{seconds:.2} s"),
        seconds @ ..600.0 => format!("{seconds:.1} s"),
        seconds @ ..36_000.0 => format!("{:.0} min", seconds / 60.0),
        seconds => format!("{:.0} h", seconds / 3600.0),
    }
}

/// As [`human_time`], for a number of milliseconds.
pub fn human_ms(milliseconds: f64) -> String {
    human_time(Duration::try_from_secs_f64(milliseconds / 1e3).unwrap_or(Duration::MAX))
}

/// Columns that line up. A title that starts with `>` aligns its column to the right.
pub struct Table {
    titles: Vec<&'static str>,
    rows: tabled::builder::Builder,
}

impl Table {
    pub fn new(titles: &[&'static str]) -> Self {
        let bold = |title: &&str| style(title.trim_start_matches('>')).bold().to_string();
        Self {
            titles: titles.to_vec(),
            rows: [titles.iter().map(bold)].into_iter().collect(),
        }
    }

    /// Cells may be styled, so they are printed as they are: [`clean`] users' text first.
    pub fn row(&mut self, cells: impl IntoIterator<Item = String>) {
        self.rows.push_record(cells);
    }

    pub fn print(self) {
        let mut table = self.rows.build();
        table
            .with(tabled::settings::Style::empty())
            .with(Padding::new(0, 2, 0, 0));
        for (column, title) in self.titles.iter().enumerate() {
            if title.starts_with('>') {
                table.modify(Columns::one(column), Alignment::right());
            }
        }
        line(Vec::from_iter(table.to_string().lines().map(str::trim_end)).join("\n"));
    }
}
