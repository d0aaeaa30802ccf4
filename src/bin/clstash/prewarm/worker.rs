//! The worker's side: builds one program after another, as its parent asks.

use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::mpsc::{self, Receiver};

use clstash::{Cache, EntryState, Finishing, Manifest, OutcomeKind};
use serde::{Deserialize, Serialize};

use super::plan::Contexts;
use super::report::Report;
use crate::args::Global;
use crate::output;

#[derive(clap::Args)]
pub struct Args {
    /// Starts each answer. Drivers print too, and may quote any text of the source.
    mark: String,
    manifest: PathBuf,
}

/// One line of standard input. `null` in its place means that all is done.
#[derive(Serialize, Deserialize)]
pub struct Order {
    pub name: String,
    pub matrix: Vec<(String, String)>,
    pub devices: Vec<usize>,
}

struct Worker {
    manifest: Manifest,
    cache: Cache,
    predicting_cache: Cache,
    contexts: Contexts,
}

pub fn serve(args: &Args, global: &Global) -> anyhow::Result<ExitCode> {
    let orders = orders();
    let mut worker = Worker {
        manifest: Manifest::open(&args.manifest)?,
        cache: global
            .cache_builder()?
            .finishing(Finishing::Now)
            .try_build()?,
        predicting_cache: super::check::predicting_cache(global)?,
        contexts: Contexts::default(),
    };
    while let Ok(Some(order)) = orders.recv() {
        let report = worker
            .build(order)
            .unwrap_or_else(|error| Report::failed(&error));
        output::line(format_args!(
            "\n{}{}",
            args.mark,
            serde_json::to_string(&report)?
        ));
    }
    Ok(ExitCode::SUCCESS)
}

/// Reads on a thread of its own, to notice in the middle of a compile that the parent has gone.
fn orders() -> Receiver<Option<Order>> {
    let (sender, receiver) = mpsc::channel();
    std::thread::spawn(move || {
        let lines = std::io::stdin().lines();
        for order in lines.map_while(|line| serde_json::from_str(&line.ok()?).ok()) {
            let _ = sender.send(order);
        }
        super::child::end_group(std::process::id());
        std::process::exit(1);
    });
    receiver
}

impl Worker {
    fn build(&mut self, order: Order) -> anyhow::Result<Report> {
        let program = self.manifest.variant(&order.name, order.matrix)?;
        let context = self.contexts.on(order.devices)?;
        let mut report = Report::built(&program.apply(self.cache.program(context)).build()?);
        let reason = &report.reason;
        // A build succeeds whatever became of its entry. This command's job is the entry.
        report.error = match (report.outcome, report.state) {
            (Some(OutcomeKind::Bypass), _) => Some(format!("it bypasses the cache: {reason}")),
            (_, None | Some(EntryState::Pending | EntryState::Unfinished)) => {
                Some(format!("it was built, but has no finished entry: {reason}"))
            }
            (Some(OutcomeKind::Hit), _) if report.entry.is_some() => None,
            _ => {
                let next = program
                    .apply(self.predicting_cache.program(context))
                    .predict()?;
                let error = Report::predicted(&next).error;
                error.map(|error| format!("it was built, but the next build {error}"))
            }
        };
        Ok(report)
    }
}
