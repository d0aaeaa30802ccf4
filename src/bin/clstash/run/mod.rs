//! `clstash run`: an unmodified app through the loader layer.

#[cfg(any(target_os = "linux", windows))]
mod session;

use std::ffi::OsString;
use std::process::ExitCode;

use crate::args::Global;
#[cfg(any(target_os = "linux", windows))]
pub use session::check_layer;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Run an unmodified OpenCL app through the cache
    ///
    /// The app keeps its streams, signals and exit status. Code that its entries lack is
    /// generated beside it. Once it has ended, a summary goes to standard error. With --json
    /// it has hits, hits_that_compiled, misses, bypasses, failed, saved_ms, compiled_ahead,
    /// unused_predictions, waited_ms, finished, pending, layer_loaded and unreached.
    ///
    /// On Linux every signal reaches the app once, and job control works. An app that is not found
    /// gives 127, and one that cannot be started 126. PYOPENCL_NO_CACHE is set unless you set it,
    /// since PyOpenCL's own cache would answer first. The layer is the file that CLSTASH_LAYER
    /// names, or else lies beside this command or in ../lib/clstash.
    Run(Args),
    /// Build the layer that `run` needs, after `cargo install`
    ///
    /// It is built with cargo from the source of this command, and put beside the command.
    InstallLayer,
    /// Say how a running process can use the cache, for the Python package
    #[command(hide = true)]
    Attach { executable: OsString },
    /// Tell `run` which signals were sent to its whole job
    #[cfg(target_os = "linux")]
    #[command(hide = true)]
    Witness { app: Vec<OsString> },
}

#[derive(clap::Args)]
pub struct Args {
    /// Generate nothing, and leave that for `clstash finish`
    #[arg(long)]
    no_finish: bool,
    /// Write the app's builds and the workers' jobs to FILE, as a timeline for Perfetto
    #[arg(long, value_name = "FILE")]
    trace: Option<std::path::PathBuf>,
    /// The app and its arguments
    #[arg(required = true, trailing_var_arg = true, value_name = "APP")]
    command: Vec<OsString>,
}

impl Command {
    #[cfg(any(target_os = "linux", windows))]
    pub fn run(self, global: &Global) -> anyhow::Result<ExitCode> {
        match self {
            Self::Run(args) => session::run(&args, global),
            Self::InstallLayer => session::install_layer(),
            Self::Attach { executable } => session::attach(&executable),
            #[cfg(target_os = "linux")]
            Self::Witness { .. } => session::serve_as_witness(),
        }
    }

    #[cfg(not(any(target_os = "linux", windows)))]
    pub fn run(self, _: &Global) -> anyhow::Result<ExitCode> {
        check_layer().map(|_| ExitCode::FAILURE)
    }
}

#[cfg(not(any(target_os = "linux", windows)))]
pub fn check_layer() -> anyhow::Result<String> {
    anyhow::bail!("the layer is for Linux and Windows only")
}
