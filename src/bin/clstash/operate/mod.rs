//! The commands that look after a cache and explain what it did.

mod apps;
mod doctor;
mod finish;
mod gc;
mod inspect;
mod log;
mod ls;
mod rebuild;
mod self_check;
mod stats;
mod times;
mod verify;
mod why;
mod words;
mod workers;

use std::process::ExitCode;

use crate::args::Global;

#[derive(clap::Subcommand)]
pub enum Command {
    Apps(apps::Args),
    Finish(finish::Args),
    Rebuild(rebuild::Args),
    Why(why::Args),
    Stats(stats::Args),
    Log(log::Args),
    Ls(ls::Args),
    Inspect(inspect::Args),
    Verify(verify::Args),
    Gc(gc::Args),
    Clear(gc::ClearArgs),
    Doctor(doctor::Args),
}

impl Command {
    pub fn run(self, global: &Global) -> anyhow::Result<ExitCode> {
        let succeeded = |()| true;
        let passed = match self {
            Self::Apps(_) => apps::run(global).map(succeeded),
            Self::Finish(args) => finish::run(args, global),
            Self::Rebuild(args) => rebuild::run(args, global),
            Self::Why(args) => why::run(args, global).map(succeeded),
            Self::Stats(args) => stats::run(args, global).map(succeeded),
            Self::Log(args) => log::run(args, global).map(succeeded),
            Self::Ls(args) => ls::run(args, global).map(succeeded),
            Self::Inspect(args) => inspect::run(args, global).map(succeeded),
            Self::Verify(args) => verify::run(args, global),
            Self::Gc(args) => gc::run(args, global).map(succeeded),
            Self::Clear(args) => gc::clear(args, global).map(succeeded),
            Self::Doctor(args) => doctor::run(args, global),
        };
        Ok(if passed? {
            ExitCode::SUCCESS
        } else {
            ExitCode::FAILURE
        })
    }
}
