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
    /// unused_predictions, waited_ms, finished, pending, own_binaries, layer_loaded and unreached.
    ///
    /// On Linux every signal reaches the app once, and job control works. An app that is not found
    /// gives 127, and one that cannot be started 126. PYOPENCL_NO_CACHE is set unless you set it,
    /// since PyOpenCL's own cache would answer first. The layer is the file that CLSTASH_LAYER
    /// names, or else lies beside this command or in ../lib/clstash.
    Run(Args),
    /// Put the cache under every OpenCL app, from shells and from the desktop
    #[cfg(target_os = "linux")]
    #[command(after_help = ENABLE_HELP)]
    Enable(Scope),
    /// Undo `enable`, or leave one app out
    #[cfg(target_os = "linux")]
    #[command(after_help = DISABLE_HELP)]
    Disable(Scope),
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

#[cfg(target_os = "linux")]
const ENABLE_HELP: &str = "Examples:
  clstash enable                   For this user's apps, from the next login
  sudo clstash enable --system     For every user, each with a cache of their own
  clstash enable --app blender     Take back in an app that was left out

It lists each file that it changes, and is safe to repeat. For a user, it sets OPENCL_LAYERS in \
the start-up files of sh, bash, zsh and fish, and for the desktop in environment.d. With --system \
it uses /etc/OpenCL/layers, and the variable too if the system's loader does not read that folder. \
Settings for all users go in /etc/clstash/config.toml.

Setuid programs are never cached. `clstash run` works as before, and `clstash apps` shows what \
each app gains.

--json prints change and path.";

#[cfg(target_os = "linux")]
const DISABLE_HELP: &str = "Examples:
  clstash disable
  sudo clstash disable --system
  clstash disable --app blender    Leave this app out, unless `clstash run` starts it

It puts back each file that `enable` changed, and keeps your own later edits. It holds for every \
app that starts from now on. The entries stay; `clstash clear --all` removes them. Apps go on \
working if clstash is uninstalled without this.

--json prints change and path.";

#[cfg(target_os = "linux")]
#[derive(clap::Args)]
pub struct Scope {
    /// For the whole machine; this takes root
    #[arg(long)]
    system: bool,
    /// Change only whether this app is left out; NAME is as `clstash apps` shows it
    #[arg(long, value_name = "NAME")]
    app: Option<String>,
}

#[derive(clap::Args)]
pub struct Args {
    /// Fail, naming each cause, if anything was compiled or no build was seen. The driver's own
    /// cache starts empty. Add `--mode read-only`, so that a failed proof warms nothing
    #[arg(long)]
    expect_hits: bool,
    /// Have PoCL act as if it had N cores, by which it picks shapes; this warms the cache for a
    /// machine that has so many
    #[arg(long, value_name = "N")]
    cores: Option<std::num::NonZeroU16>,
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
            #[cfg(target_os = "linux")]
            Self::Enable(scope) => session::always_on::enable(&scope, global),
            #[cfg(target_os = "linux")]
            Self::Disable(scope) => session::always_on::disable(&scope, global),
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
