//! `clstash doctor`.

use clstash::{Finding, Setting, Severity};
use console::style;
use serde::Serialize;

use super::{self_check, words};
use crate::args::Global;
use crate::output::{self, Table, clean};

/// Check the loader, the drivers, the folders and the settings, and say how to fix each fault
#[derive(clap::Args)]
#[command(after_help = "Examples:
  clstash doctor
  clstash doctor --drivers
  clstash doctor --drivers --json > report.json

It fails on an error, and not on a warning. It prints no secret.

With a remote and a signing key, it writes the object v1-probe.

--json prints settings (each with name, value and origin) and findings (each with topic, \
severity, text and fix).")]
pub struct Args {
    /// Build and launch a kernel on each device, in empty caches of its own, and report whether a
    /// hit is right and leaves anything to compile
    #[arg(long)]
    drivers: bool,
    /// Be the child process of `--drivers`
    #[arg(long, hide = true)]
    trial: bool,
}

#[derive(Serialize)]
struct Report {
    settings: Vec<Setting>,
    findings: Vec<Row>,
}

/// A finding of the library's, or of this command's own.
#[derive(Serialize)]
struct Row {
    topic: &'static str,
    severity: Severity,
    text: String,
    fix: Option<String>,
}

pub fn run(args: Args, global: &Global) -> anyhow::Result<bool> {
    match args {
        Args { trial: true, .. } => Ok(self_check::serve().map(|()| true)?),
        Args { drivers: true, .. } => self_check::run(global),
        _ => diagnose(global),
    }
}

fn diagnose(global: &Global) -> anyhow::Result<bool> {
    let diagnosis = global.cache_builder()?.diagnose();
    let row = |Finding {
                   topic,
                   severity,
                   text,
                   fix,
                   ..
               }| Row {
        topic,
        severity,
        text,
        fix,
    };
    let mut report = Report {
        settings: diagnosis.settings,
        findings: diagnosis
            .findings
            .into_iter()
            .map(row)
            .chain([check_layer()])
            .collect(),
    };
    for setting in report
        .settings
        .iter_mut()
        .filter(|setting| setting.origin == "builder")
    {
        setting.origin = format!("--{}", setting.name);
    }
    let count = |severity| {
        report
            .findings
            .iter()
            .filter(|row| row.severity == severity)
            .count()
    };
    let (errors, warnings) = (count(Severity::Error), count(Severity::Warning));
    if global.json {
        output::json(&report)?;
    } else {
        print(&report);
        let counts = [
            (errors, if errors == 1 { "error" } else { "errors" }),
            (warnings, if warnings == 1 { "warning" } else { "warnings" }),
        ];
        match words::tally(&counts).as_str() {
            "" => output::line("\nAll is well."),
            tally => output::line(format_args!("\nFound {tally}.")),
        }
    }
    Ok(errors == 0)
}

/// Only `clstash run` needs the layer, so its absence is no error.
fn check_layer() -> Row {
    let (severity, text, fix) = match crate::run::check_layer() {
        Ok(way) => (Severity::Ok, way, None),
        Err(error) => (
            Severity::Warning,
            "`clstash run` will not work here".into(),
            Some(format!("{error:#}")),
        ),
    };
    Row {
        topic: "layer",
        severity,
        text,
        fix,
    }
}

fn print(report: &Report) {
    let mut table = Table::new(&["Setting", "From", "Value"]);
    for Setting {
        name,
        value,
        origin,
        ..
    } in &report.settings
    {
        table.row([name.to_string(), clean(origin), clean(value)]);
    }
    table.print();
    output::line("");
    for Row {
        topic,
        severity,
        text,
        fix,
    } in &report.findings
    {
        let word = match severity {
            Severity::Ok => style("     ok").green(),
            Severity::Warning => style("warning").yellow(),
            _ => style("  error").red(),
        };
        output::line(format_args!("{}  {topic:<8}  {}", word.bold(), clean(text)));
        if let Some(fix) = fix {
            output::line(format_args!(
                "{:19}{} {}",
                "",
                style("fix:").cyan().bold(),
                clean(fix)
            ));
        }
    }
}
