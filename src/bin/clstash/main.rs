//! The `clstash` command. It uses the library's public API only.

mod args;
mod bench;
mod build;
mod devices;
#[cfg_attr(unix, path = "interrupts/unix.rs")]
#[cfg_attr(windows, path = "interrupts/windows.rs")]
mod interrupts;
mod manual;
mod operate;
mod output;
mod prewarm;
mod run;
mod share;

use std::process::ExitCode;

use clap::{Parser, Subcommand};

use args::Global;

/// ccache for OpenCL: compile a program once, then start with nothing left to compile
#[derive(Parser)]
#[command(name = "clstash", version, max_term_width = 100, styles = output::HELP_STYLES, after_help = EXAMPLES)]
struct Cli {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    global: Global,
}

const EXAMPLES: &str = "\
Examples:
  clstash run -- ./my-app         Run any OpenCL app through the cache
  clstash build kernels/*.cl      Compile files into the cache
  clstash prewarm                 Build all that clstash.toml lists
  clstash why                     Explain the last miss

Exit status: 0 for success, 1 for a failed build or check, 2 for wrong usage or settings.";

#[derive(Subcommand)]
enum Command {
    Devices(devices::Args),
    Build(build::Args),
    #[command(flatten)]
    Bench(bench::Command),
    #[command(flatten)]
    Prewarm(prewarm::Command),
    #[command(flatten)]
    Run(run::Command),
    #[command(flatten)]
    Share(share::Command),
    #[command(flatten)]
    Operate(operate::Command),
    #[command(flatten)]
    Manual(manual::Command),
    /// Finish or rebuild one entry, for another clstash process
    #[command(hide = true)]
    Helper,
    /// Collect for the ended processes that wrote an account
    #[command(hide = true)]
    Collect {
        account: std::path::PathBuf,
    },
}

fn main() -> ExitCode {
    let Cli { command, global } = Cli::parse();
    output::start(&global);
    let result = match command {
        Command::Devices(args) => devices::run(args, &global),
        Command::Build(args) => build::run(args, &global),
        Command::Bench(command) => command.run(&global),
        Command::Prewarm(command) => command.run(&global),
        Command::Run(command) => command.run(&global),
        Command::Share(command) => command.run(&global),
        Command::Operate(command) => command.run(&global),
        Command::Manual(command) => command.run(),
        Command::Collect { account } => global.cache().map(|cache| {
            clstash::plumbing::collect_leftovers(&cache, &account);
            ExitCode::SUCCESS
        }),
        Command::Helper => clstash::serve_helper()
            .map(|()| ExitCode::SUCCESS)
            .map_err(Into::into),
    };
    result.unwrap_or_else(|error| output::fail(&error))
}
