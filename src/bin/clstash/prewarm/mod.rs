//! `clstash prewarm`: builds a manifest's programs in worker processes, or checks that they hit.

mod building;
mod check;
mod plan;
mod summary;

use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use anyhow::{bail, ensure};
use clstash::plumbing::duration;
use clstash::{Cache, Manifest};

use crate::args::{DeviceArgs, Global};
use summary::{Goal, Summary};

const EXAMPLES: &str = "\
The smallest manifest:
  [[program]]
  file = \"blur.cl\"

Examples:
  clstash prewarm                                 Build all that ./clstash.toml lists
  clstash prewarm app/clstash.toml --dir /cache   Fill a folder to ship
  clstash prewarm --check                         Fail unless every program would hit

What is stored is never built again, so after Ctrl-C the same command resumes.

A compiler that crashes or hangs costs only its own program. --json prints the fields of \
`clstash build`, with name, matrix and files in place of file and kernels.";

/// Build all that a manifest lists, so that an app's first start compiles nothing
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// The manifest, or a folder that holds a clstash.toml
    #[arg(default_value = "clstash.toml")]
    manifest: PathBuf,
    /// Build nothing, and fail if a program would not hit
    #[arg(long)]
    check: bool,
    /// How many programs to build at once [default: the number of cores]
    #[arg(long, short, value_name = "N")]
    jobs: Option<NonZeroUsize>,
    /// Give up on a program after this long, such as 90s or 1h
    #[arg(long, value_name = "TIME", default_value = "20m", value_parser = time_limit)]
    timeout: Duration,
    #[command(flatten, next_help_heading = "Devices, in place of the manifest's")]
    devices: DeviceArgs,
}

pub fn run(args: &Args, global: &Global) -> anyhow::Result<ExitCode> {
    let (manifest, cache) = (Manifest::open(&args.manifest)?, global.cache()?);
    if !args.check {
        require_writable(&cache)?;
        if global.dir.is_some() {
            cache.create_shared_dir()?;
        }
    }
    let plan = plan::plan(&manifest, args.devices.selector()?.as_ref())?;
    let goal = if args.check { Goal::Check } else { Goal::Store };
    let mut summary = Summary::new(goal, &plan, global.json);
    for (program, error) in &plan.without_device {
        summary.add_unplanned(program, error)?;
    }
    match goal {
        Goal::Check => check::check(&plan.tasks, global, &mut summary)?,
        Goal::Store => building::build(&plan.tasks, global, args.jobs, args.timeout, &mut summary)?,
    }
    Ok(summary.end(&cache))
}

fn require_writable(cache: &Cache) -> anyhow::Result<()> {
    if let mode @ ("off" | "read-only") = crate::args::setting(cache, "mode").as_str() {
        bail!("nothing can be stored while the cache's mode is {mode}; add --mode on");
    }
    let help = "there is no folder to store in; set CLSTASH_DIR, or add --dir";
    ensure!(cache.dir().is_some(), help);
    Ok(())
}

fn time_limit(text: &str) -> Result<Duration, &'static str> {
    duration::parse_limit(text).ok_or("expected a time above zero, such as 90s, 20m or 1h")
}
