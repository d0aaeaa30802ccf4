//! The commands that move entries between machines.

mod keygen;
mod transfer;

use std::process::ExitCode;

use crate::args::Global;

#[derive(clap::Subcommand)]
pub enum Command {
    Export(transfer::Export),
    Import(transfer::Import),
    Push(transfer::Push),
    Pull(transfer::Pull),
    Keygen(keygen::Args),
}

impl Command {
    pub fn run(self, global: &Global) -> anyhow::Result<ExitCode> {
        match self {
            Self::Export(export) => export.run(global),
            Self::Import(import) => import.run(global),
            Self::Push(push) => push.run(global),
            Self::Pull(pull) => pull.run(global),
            Self::Keygen(args) => keygen::run(args, global),
        }
    }
}
