//! `clstash inspect`.

use std::path::PathBuf;

use anyhow::Context;
use clstash::{Archive, BuildLog, EntryDetails, Inspection, KernelInfo};
use serde::Serialize;

use super::words::{fact, size};
use super::{ls, times, workers};
use crate::args::Global;
use crate::output::{self, clean_lines};

/// Show what an entry, or any archive in JavaCL's format, holds
#[derive(clap::Args)]
#[command(after_help = "Examples:
  clstash inspect 3f2a9c
  clstash inspect 3f2a9c --source > blur.cl
  diff <(clstash inspect 3f2a9c --signature) <(clstash inspect 77b01e --signature)

--json prints signature_size, source_size and binaries. For an entry it adds the fields of \
`clstash ls`, and step, options, working_dir, headers, objects, kernels and logs.")]
pub struct Args {
    /// The start of a key, or an archive's path
    #[arg(value_name = "KEY|FILE")]
    what: PathBuf,
    /// Print only its signature
    #[arg(long, group = "part")]
    signature: bool,
    /// Print only its source
    #[arg(long, group = "part")]
    source: bool,
    /// Print only its build log
    #[arg(long, group = "part")]
    log: bool,
}

#[derive(Serialize)]
struct Report<'a> {
    #[serde(flatten)]
    entry: Option<Details<'a>>,
    signature_size: Option<usize>,
    source_size: Option<usize>,
    binaries: Vec<Binary<'a>>,
}

#[derive(Serialize)]
struct Details<'a> {
    #[serde(flatten)]
    row: ls::Row<'a>,
    step: &'a str,
    options: &'a str,
    working_dir: &'a str,
    headers: &'a [String],
    objects: &'a [String],
    kernels: &'a [KernelInfo],
    logs: &'a [BuildLog],
}

#[derive(Serialize)]
struct Binary<'a> {
    name: &'a str,
    size: usize,
    native_size: Option<usize>,
}

pub fn run(args: Args, global: &Global) -> anyhow::Result<()> {
    let is_key =
        |text: &&str| text.bytes().all(|byte| byte.is_ascii_hexdigit()) && !args.what.is_file();
    let Inspection { archive, entry, .. } = match args.what.to_str().filter(is_key) {
        Some(key) => {
            let cache = global.cache()?;
            cache.inspect_entry(&workers::named(&cache, &[key.to_owned()])?[0])?
        }
        None => Inspection::open(&args.what)?,
    };
    let log = entry.as_ref().map(|entry| joined(&entry.logs));
    let parts = [
        (args.signature, "signature", archive.signature()),
        (args.source, "source", archive.source()),
        (args.log, "log", log.as_deref().map(str::as_bytes)),
    ];
    if let Some((_, name, bytes)) = parts.into_iter().find(|(wanted, ..)| *wanted) {
        return print_part(
            name,
            bytes.with_context(|| format!("the archive holds no {name}"))?,
            global,
        );
    }
    if global.json {
        return output::json(&report(&archive, entry.as_ref()));
    }
    entry.iter().for_each(print_entry);
    let sized =
        |bytes: Option<&[u8]>| bytes.map_or("none".into(), |bytes| size(bytes.len() as u64));
    fact("Signature", sized(archive.signature()));
    fact("Source", sized(archive.source()));
    for (name, bytes) in archive.binaries() {
        fact("Binary", format_args!("{} for {name}", sized(Some(bytes))));
        fact(
            "Native code",
            archive
                .native_code(name)
                .map(|code| sized(Some(code)))
                .unwrap_or_default(),
        );
    }
    Ok(())
}

/// A file or pipe gets the very bytes. A terminal would obey their control characters.
fn print_part(name: &str, bytes: &[u8], global: &Global) -> anyhow::Result<()> {
    let text = String::from_utf8_lossy(bytes);
    if global.json {
        return output::json(&serde_json::json!({ name: text }));
    }
    match console::user_attended() {
        true => output::line(clean_lines(&text)),
        false => output::bytes(bytes),
    }
    Ok(())
}

fn joined(logs: &[BuildLog]) -> String {
    let titled = |log: &BuildLog| format!("{}:\n{}\n", log.device, log.text.trim_end());
    match logs {
        [only] => only.text.clone(),
        several => several.iter().map(titled).collect(),
    }
}

fn report<'a>(archive: &'a Archive, entry: Option<&'a EntryDetails>) -> Report<'a> {
    let binary = |(name, bytes): (&'a str, &[u8])| Binary {
        name,
        size: bytes.len(),
        native_size: archive.native_code(name).map(<[u8]>::len),
    };
    Report {
        entry: entry.map(|entry| Details {
            row: ls::Row::of(&entry.info),
            step: entry.step,
            options: &entry.options,
            working_dir: &entry.working_dir,
            headers: &entry.headers,
            objects: &entry.objects,
            kernels: &entry.kernels,
            logs: &entry.logs,
        }),
        signature_size: archive.signature().map(<[u8]>::len),
        source_size: archive.source().map(<[u8]>::len),
        binaries: archive.binaries().map(binary).collect(),
    }
}

fn print_entry(entry: &EntryDetails) {
    let info = &entry.info;
    fact("Program", &info.name);
    fact("Key", info.key);
    info.state.inspect(|state| fact("State", state));
    fact("Note", info.note.as_deref().unwrap_or_default());
    fact(
        "Shapes",
        Vec::from_iter(info.shapes.iter().map(ToString::to_string)).join(", "),
    );
    fact(
        "Driver",
        format_args!("{} {}", info.platform, info.driver_version),
    );
    fact("Device", info.devices.join(", "));
    fact(
        "Step",
        format_args!(
            "{} in {}, from {}",
            entry.step,
            output::human_time(info.compile_time),
            entry.working_dir
        ),
    );
    fact("Options", &entry.options);
    entry
        .headers
        .iter()
        .for_each(|header| fact("Header", header));
    entry
        .objects
        .iter()
        .for_each(|object| fact("Object", object));
    entry
        .kernels
        .iter()
        .for_each(|kernel| fact("Kernel", declaration(kernel)));
    if let Some((path, used)) = info.path.as_ref().zip(info.used) {
        fact(
            "File",
            format_args!(
                "{} ({}, used {})",
                path.display(),
                size(info.size),
                times::ago(used)
            ),
        );
    }
}

fn declaration(kernel: &KernelInfo) -> String {
    let arguments = match &kernel.arguments {
        Some(arguments) => Vec::from_iter(
            arguments
                .iter()
                .map(|a| format!("{} {}", a.type_name, a.name)),
        ),
        None => vec!["_".to_owned(); kernel.argument_count.min(256) as usize],
    };
    let text = format!(
        "{}({}) {}",
        kernel.name,
        arguments.join(", "),
        kernel.attributes
    );
    text.trim_end().to_owned()
}
