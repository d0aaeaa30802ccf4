//! `clstash doctor`.

use clstash::{Diagnosis, Setting, Severity};
use console::style;

use super::self_check;
use crate::args::Global;
use crate::output::{self, Report, Row, clean, count};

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

pub fn run(args: Args, global: &Global) -> anyhow::Result<bool> {
    match args {
        Args { trial: true, .. } => Ok(self_check::serve().map(|()| true)?),
        Args { drivers: true, .. } => self_check::run(global),
        _ => diagnose(global),
    }
}

fn diagnose(global: &Global) -> anyhow::Result<bool> {
    let mut diagnosis = global.cache_builder()?.diagnose();
    // Only `clstash run` needs the layer, so its absence is no error.
    match crate::run::check_layer() {
        Ok(way) => diagnosis.add("layer", way, None),
        Err(error) => {
            let text = "`clstash run` will not work here";
            diagnosis.add("layer", text.into(), Some(format!("{error:#}")));
        }
    }
    for setting in &mut diagnosis.settings {
        if setting.origin == "builder" {
            setting.origin = format!("--{}", setting.name);
        }
    }
    output::report(&diagnosis)?;
    Ok(number_of(Severity::Error, &diagnosis) == 0)
}

fn number_of(severity: Severity, diagnosis: &Diagnosis) -> usize {
    let findings = diagnosis.findings.iter();
    findings.filter(|own| own.severity == severity).count()
}

impl Row for Setting {
    const TITLES: &[&str] = &["Setting", "From", "Value"];

    fn cells(&self) -> impl IntoIterator<Item = String> {
        [self.name, &self.origin, &self.value].map(clean)
    }
}

impl Report for Diagnosis {
    fn print(&self) {
        output::table(&self.settings);
        output::line("");
        for finding in &self.findings {
            let word = match finding.severity {
                Severity::Ok => style("     ok").green(),
                Severity::Warning => style("warning").yellow(),
                _ => style("  error").red(),
            };
            let (topic, text) = (finding.topic, clean(&finding.text));
            output::line(format_args!("{}  {topic:<8}  {text}", word.bold()));
            if let Some(fix) = &finding.fix {
                let label = style("fix:").cyan().bold();
                output::line(format_args!("{:19}{label} {}", "", clean(fix)));
            }
        }
        let mut found = Vec::new();
        for (severity, noun) in [(Severity::Error, "error"), (Severity::Warning, "warning")] {
            let number = number_of(severity, self);
            found.extend((number > 0).then(|| count(number, noun)));
        }
        match found.is_empty() {
            true => output::line("\nAll is well."),
            false => output::line(format_args!("\nFound {}.", found.join(", "))),
        }
    }
}
