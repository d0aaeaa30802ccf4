//! What becomes of the results: printed, saved, drawn and judged.

use std::fs;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, ensure};

use super::measurement::Measurement;
use super::{chart, show};
use crate::output::{self, Usage};

#[derive(clap::Args)]
#[command(next_help_heading = "Results")]
pub struct ResultArgs {
    /// Draw the results as a chart
    #[arg(long, value_name = "FILE")]
    svg: Option<PathBuf>,
    /// Write the results as --json prints them, for a later --compare
    #[arg(long, value_name = "FILE")]
    save: Option<PathBuf>,
    /// Fail if a median is slower than in this saved run
    #[arg(long, value_name = "FILE")]
    compare: Option<PathBuf>,
    /// How much slower it may be
    #[arg(long, value_name = "PERCENT", default_value = "20", requires = "compare", value_parser = percent)]
    tolerance: f64,
}

fn percent(text: &str) -> Result<f64, &'static str> {
    let percent = text.trim_end_matches('%').parse().ok();
    let percent = percent.filter(|percent: &f64| percent.is_finite() && *percent >= 0.0);
    percent.ok_or("write a percentage, such as 20")
}

pub struct Results {
    args: ResultArgs,
    json: bool,
    saved: Option<Vec<Measurement>>,
    results: Vec<Measurement>,
    panels: Vec<chart::Panel>,
    failed: bool,
}

impl Results {
    /// Finds what is wrong with the files now, and not after minutes of measuring.
    pub fn new(args: ResultArgs, json: bool) -> anyhow::Result<Self> {
        let chart = args.svg.iter().map(|path| (path, "<svg "));
        for (path, mark) in chart.chain(args.save.iter().map(|path| (path, r#""isolated":"#))) {
            output::check_replaceable(path, mark)?;
            let folder = std::path::absolute(path)?.with_file_name("");
            if path.is_dir() || !folder.is_dir() {
                let path = path.display();
                return Err(Usage(format!("{path} is a folder, or lies in none")).into());
            }
        }
        Ok(Self {
            saved: args.compare.as_deref().map(read_saved).transpose()?,
            args,
            json,
            results: Vec::new(),
            panels: Vec::new(),
            failed: false,
        })
    }

    /// Takes the results of one device, or of an app.
    pub fn add(&mut self, mut results: Vec<Measurement>) -> anyhow::Result<()> {
        let first_panel = self.panels.len();
        for result in &mut results {
            if let Some(saved) = &self.saved {
                result.compare(saved, self.args.tolerance);
            }
            if self.json {
                output::json(result)?;
            }
            self.show(result);
            self.judge(result);
        }
        if self.panels.len() > first_panel + 1 {
            self.show(&Measurement::total(&results));
            self.panels[first_panel..].rotate_right(1);
        }
        self.results.extend(results);
        Ok(())
    }

    fn show(&mut self, result: &Measurement) {
        if result.times.is_empty() {
            return;
        }
        if !self.json {
            if !self.panels.is_empty() {
                output::line("");
            }
            show::print(result);
        }
        self.panels.push(show::panel(result));
    }

    fn judge(&mut self, result: &Measurement) {
        let name = &result.name;
        let mut faults = Vec::from_iter(result.error.clone());
        // An app may well print a time or a date.
        match (result.same_output, &result.device) {
            (Some(false), Some(_)) => faults.push(
                "the samples' outputs differ: the kernel is not deterministic, or a build is wrong"
                    .into(),
            ),
            (Some(false), None) => output::note("the app's output differs from run to run"),
            _ => {}
        }
        if result.builds.is_some_and(|builds| builds.misses > 0) {
            output::warning(
                "the app still compiles after the warm-up run; to see why, start it twice with `clstash run`, and then ask `clstash why`",
            );
        }
        for change in result.changes.iter().filter(|change| change.regression) {
            let (kind, saved) = (change.kind, output::human_ms(change.saved_ms));
            let percent = change.percent;
            faults.push(format!(
                "{kind} is {percent:.0}% slower than the saved {saved}"
            ));
        }
        if self.saved.is_some() && result.changes.is_empty() && result.error.is_none() {
            output::warning(format_args!("{name} is not in the saved run"));
        }
        for fault in faults {
            output::error(format_args!("{name}: {fault}"));
            self.failed = true;
        }
    }

    pub fn close(self) -> anyhow::Result<ExitCode> {
        // A run that measured nothing must not replace the results of one that did.
        if !self.panels.is_empty() {
            let lines = self.results.iter().map(serde_json::to_string);
            let lines = lines.collect::<Result<Vec<_>, _>>()?.join("\n") + "\n";
            write(self.args.save.as_deref(), &lines)?;
            write(self.args.svg.as_deref(), &chart::svg(&self.panels))?;
        }
        let has_changes = self.results.iter().any(|r| !r.changes.is_empty());
        ensure!(
            self.saved.is_none() || has_changes || self.failed,
            "nothing was compared: the saved run is of other programs, kinds, work or devices"
        );
        Ok(ExitCode::from(u8::from(self.failed)))
    }
}

fn read_saved(path: &Path) -> anyhow::Result<Vec<Measurement>> {
    /// Thousands of programs fit. This stops `/dev/zero`.
    const MAX_SIZE: u64 = 64 << 20;
    let read = || {
        let text = std::io::read_to_string(fs::File::open(path)?.take(MAX_SIZE))?;
        ensure!((text.len() as u64) < MAX_SIZE, "it is past 64 MiB");
        let saved = serde_json::Deserializer::from_str(text.trim_start_matches('\u{feff}'));
        let saved = saved.into_iter().collect::<Result<Vec<_>, _>>()?;
        ensure!(!saved.is_empty(), "it is empty");
        Ok(saved)
    };
    read().with_context(|| format!("cannot read the saved run {}", path.display()))
}

fn write(path: Option<&Path>, text: &str) -> anyhow::Result<()> {
    let Some(path) = path else {
        return Ok(());
    };
    fs::write(path, text).with_context(|| format!("cannot write {}", path.display()))
}
