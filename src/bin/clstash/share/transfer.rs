//! `clstash export`, `import`, `push` and `pull`.

use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::process::ExitCode;

use bytesize::ByteSize;
use clstash::plumbing::NAMELESS_BINARY;
use clstash::{Cache, CacheBuilder, Transfer, TransferReport};

use crate::args::Global;
use crate::output;

/// Write the cache's entries, sources included, as one bundle
#[derive(clap::Args)]
#[command(after_help = "Examples:
  clstash export kernels.clstash
  clstash export blur.clstash --app blur.py
  clstash export --recipes-only recipes.clstash
  clstash export kernels.clstash 3fa9 c01d --signing-key fleet.key

Where the app is to run, import the bundle or name it in CLSTASH_READ_DIRS. Then \
`clstash run --expect-hits` proves that it is warm.")]
pub struct Export {
    /// The bundle to write
    file: PathBuf,
    /// Leave the entries uncompressed: a larger bundle, but faster hits when it is read in place
    #[arg(long)]
    no_compress: bool,
    /// Only the entries of this app, as `clstash apps` names it
    #[arg(long, value_name = "NAME")]
    app: Option<String>,
    /// Write what each app builds, and no code, so that its first start on any device compiles ahead
    #[arg(long)]
    recipes_only: bool,
    #[command(flatten)]
    signing: Signing,
    #[command(flatten)]
    common: Common,
}

/// Verify a bundle, then merge its entries into the cache
#[derive(clap::Args)]
#[command(after_help = "Examples:
  clstash import kernels.clstash
  clstash import kernels.clstash --trust \"$(cat fleet.pub)\"")]
pub struct Import {
    /// The bundle to read
    file: PathBuf,
    #[command(flatten)]
    trusting: Trusting,
    #[command(flatten)]
    common: Common,
}

/// Merge the cache's entries into the remote's, and sign them
#[derive(clap::Args)]
#[command(after_help = "Examples:
  clstash push --remote s3://kernels/prod --signing-key fleet.key
  CLSTASH_REMOTE=https://cache.example.com/kernels clstash push 3fa9

An object that is damaged or unsigned is replaced. One that is signed by a key outside --trust is \
left and reported, unless --force is given.
--json prints copied, recipes, bytes, unchanged, pending, rejected (each with key and reason) and signer,
as pull, export and import do. The status is 1 if any entry was rejected; the rest still move.

Push and pull bear 10 s of silence and a rate of 16 KiB/s, and try four times. Told to slow down \
(503, 429, SlowDown, Retry-After), all their jobs pause, for up to eight tries.")]
pub struct Push {
    /// Only the entries of this app, as `clstash apps` names it
    #[arg(long, value_name = "NAME")]
    app: Option<String>,
    #[command(flatten)]
    remote: Remote,
    #[command(flatten)]
    signing: Signing,
    #[command(flatten)]
    trusting: Trusting,
    #[command(flatten)]
    common: Common,
}

/// Verify the remote's entries, and merge them into the cache
#[derive(clap::Args)]
#[command(after_help = "Example:
  clstash pull --remote s3://kernels/prod --trust \"$(cat fleet.pub)\"")]
pub struct Pull {
    /// Only the entries of this app: those that it has built here, or that `push --app` has sent
    #[arg(long, value_name = "NAME")]
    app: Option<String>,
    #[command(flatten)]
    remote: Remote,
    #[command(flatten)]
    trusting: Trusting,
    #[command(flatten)]
    common: Common,
}

#[derive(clap::Args)]
struct Remote {
    /// An s3:// or http(s):// address, in place of CLSTASH_REMOTE
    #[arg(long = "remote", value_name = "ADDRESS")]
    address: Option<String>,
}

#[derive(clap::Args)]
struct Signing {
    /// The file of the key to sign with, in place of CLSTASH_SIGNING_KEY
    #[arg(long, value_name = "FILE")]
    signing_key: Option<PathBuf>,
}

#[derive(clap::Args)]
struct Trusting {
    /// The public keys to accept, or `any`, in place of CLSTASH_TRUST
    #[arg(long, value_name = "KEYS")]
    trust: Option<String>,
}

#[derive(clap::Args)]
struct Common {
    /// Only the entries whose keys start so [default: all]
    #[arg(value_name = "KEY", value_parser = key_prefix)]
    keys: Vec<String>,
    /// How many entries to move at once [default: 8]
    #[arg(long, short, value_name = "N")]
    jobs: Option<NonZeroUsize>,
    /// Replace entries in place of merging them; `export` may then overwrite a file that is no bundle
    #[arg(long)]
    force: bool,
}

/// The flags that only some of these commands have. A setting among them outranks its variable.
#[derive(Default)]
struct Flags {
    app: Option<String>,
    remote: Option<String>,
    signing_key: Option<PathBuf>,
    trust: Option<String>,
}

impl Export {
    pub fn run(self, global: &Global) -> anyhow::Result<ExitCode> {
        if let Some(app) = &self.app {
            check_sources_were_seen(&global.cache()?, app)?;
        }
        let flags = Flags {
            app: self.app,
            signing_key: self.signing.signing_key,
            ..Flags::default()
        };
        self.common
            .run(global, flags, ["Exporting", "exported"], |transfer| {
                transfer
                    .compress(!self.no_compress)
                    .recipes_only(self.recipes_only)
                    .export(self.file)
            })
    }
}

impl Import {
    pub fn run(self, global: &Global) -> anyhow::Result<ExitCode> {
        let flags = Flags {
            trust: self.trusting.trust,
            ..Flags::default()
        };
        self.common
            .run(global, flags, ["Importing", "imported"], |transfer| {
                transfer.import(self.file)
            })
    }
}

impl Push {
    pub fn run(self, global: &Global) -> anyhow::Result<ExitCode> {
        let flags = Flags {
            app: self.app,
            remote: self.remote.address,
            signing_key: self.signing.signing_key,
            trust: self.trusting.trust,
        };
        self.common
            .run(global, flags, ["Pushing", "pushed"], |transfer| {
                transfer.push()
            })
    }
}

impl Pull {
    pub fn run(self, global: &Global) -> anyhow::Result<ExitCode> {
        let flags = Flags {
            app: self.app,
            remote: self.remote.address,
            trust: self.trusting.trust,
            ..Flags::default()
        };
        self.common
            .run(global, flags, ["Pulling", "pulled"], |transfer| {
                transfer.pull()
            })
    }
}

impl Common {
    fn run(
        self,
        global: &Global,
        flags: Flags,
        [doing, done]: [&'static str; 2],
        action: impl FnOnce(Transfer) -> clstash::Result<TransferReport>,
    ) -> anyhow::Result<ExitCode> {
        let builder = global.cache_builder()?;
        let builder = flags.remote.iter().fold(builder, CacheBuilder::remote);
        let builder = flags
            .signing_key
            .iter()
            .fold(builder, CacheBuilder::signing_key);
        let cache = flags
            .trust
            .iter()
            .fold(builder, CacheBuilder::trust)
            .try_build()?;

        let bar = output::progress(0, doing);
        let transfer = cache
            .transfer()
            .force(self.force)
            .on_progress(|done, total| {
                bar.set_length(total);
                bar.set_position(done);
            });
        let transfer = flags.app.into_iter().fold(transfer, Transfer::app);
        let transfer = self.keys.iter().fold(transfer, Transfer::only);
        let report = action(self.jobs.into_iter().fold(transfer, Transfer::jobs))?;
        drop(bar);

        for rejected in &report.rejected {
            output::error(format_args!("{:.12}: {}", rejected.key, rejected.reason));
        }
        if report.pending > 0 {
            output::warning(format_args!(
                "left out {} with no binaries yet; `clstash finish` completes them",
                entries(report.pending)
            ));
        }
        match global.json {
            true => output::json(&report)?,
            false => output::line(summary(done, &report)),
        }
        Ok(ExitCode::from(u8::from(!report.rejected.is_empty())))
    }
}

/// Fails if all that `app` has done here is to load binaries from a cache of its own.
fn check_sources_were_seen(cache: &Cache, app: &str) -> anyhow::Result<()> {
    let (keys, mut entries) = (cache.app(app)?.keys, cache.entries()?);
    entries.retain(|entry| keys.contains(&entry.key));
    anyhow::ensure!(
        entries.is_empty() || entries.iter().any(|entry| entry.name != NAMELESS_BINARY),
        "{app} has only loaded its own binaries, so nothing would hit on a machine that lacks \
         them; empty the app's own cache and run it again, or export without --app"
    );
    Ok(())
}

fn summary(verb: &str, report: &TransferReport) -> String {
    let recipes = output::count(report.recipes, "recipe");
    let what = match (report.copied, report.recipes) {
        (copied, 0) => entries(copied),
        (0, _) => recipes,
        (copied, _) => format!("{} and {recipes}", entries(copied)),
    };
    let mut text = format!("{verb} {what} ({})", ByteSize(report.bytes));
    for (count, state) in [
        (report.unchanged, "up to date"),
        (report.rejected.len() as u64, "rejected"),
    ] {
        if count > 0 {
            text += &format!(", {count} {state}");
        }
    }
    text.extend(report.signer.map(|signer| format!(", signed by {signer}")));
    text
}

fn entries(count: u64) -> String {
    format!("{count} {}", if count == 1 { "entry" } else { "entries" })
}

fn key_prefix(text: &str) -> Result<String, &'static str> {
    match (1..=64).contains(&text.len()) && text.bytes().all(|byte| byte.is_ascii_hexdigit()) {
        true => Ok(text.to_owned()),
        false => Err("expected a key, or the first of its 64 hex digits"),
    }
}
