//! The `clstash` command. It uses the library's public API only.

mod args;
mod bench;
mod build;
mod built;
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
mod suggestions;

use std::process::ExitCode;

use clap::{CommandFactory, Parser, Subcommand};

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
  clstash enable                  Put the cache under every app of this user
  clstash apps                    See what each app gains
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
    Prewarm(prewarm::Args),
    #[command(flatten)]
    Run(run::Command),
    #[command(flatten)]
    Share(share::Command),
    #[command(flatten)]
    Operate(operate::Command),
    #[command(flatten)]
    Manual(manual::Command),
    /// Carry out jobs for another clstash process
    #[command(hide = true)]
    Worker,
    /// Hand the jobs that apps have left in the cache folder to workers
    #[command(hide = true)]
    Runner {
        id: String,
    },
}

fn main() -> ExitCode {
    let Cli { command, global } = Cli::try_parse()
        .unwrap_or_else(|error| suggestions::improve(error, &Cli::command()).exit());
    output::start(&global);
    let result = match command {
        Command::Devices(args) => devices::run(args, &global),
        Command::Build(args) => build::run(args, &global),
        Command::Bench(command) => command.run(&global),
        Command::Prewarm(args) => prewarm::run(&args, &global),
        Command::Run(command) => command.run(&global),
        Command::Share(command) => command.run(&global),
        Command::Operate(command) => command.run(&global),
        Command::Manual(command) => command.run(),
        Command::Worker => succeeded(clstash::plumbing::serve_jobs()),
        Command::Runner { id } => succeeded(clstash::plumbing::run_queue(&id)),
    };
    result.unwrap_or_else(|error| output::fail(&error))
}

fn succeeded(result: clstash::Result<()>) -> anyhow::Result<ExitCode> {
    Ok(result.map(|()| ExitCode::SUCCESS)?)
}
