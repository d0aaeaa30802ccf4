//! `clstash inspect`.

use std::path::PathBuf;

use anyhow::Context;
use clstash::{ArgumentInfo, BuildLog, EntryDetails, Inspection, KernelInfo};
use serde::Serialize;

use super::words::{fact, size};
use super::{times, workers};
use crate::args::Global;
use crate::output::{self, Report, clean_lines};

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

/// What an archive holds.
#[derive(Serialize)]
struct Contents<'a> {
    #[serde(flatten)]
    entry: Option<EntryDetails>,
    signature_size: Option<usize>,
    source_size: Option<usize>,
    binaries: Vec<Binary<'a>>,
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
    let binaries = archive.binaries().map(|(name, bytes)| Binary {
        name,
        size: bytes.len(),
        native_size: archive.native_code(name).map(<[u8]>::len),
    });
    output::report(&Contents {
        entry,
        signature_size: archive.signature().map(<[u8]>::len),
        source_size: archive.source().map(<[u8]>::len),
        binaries: binaries.collect(),
    })
}

impl Report for Contents<'_> {
    fn print(&self) {
        self.entry.iter().for_each(print_entry);
        let sized = |bytes: usize| size(bytes as u64);
        fact(
            "Signature",
            self.signature_size.map_or("none".into(), sized),
        );
        fact("Source", self.source_size.map_or("none".into(), sized));
        for binary in &self.binaries {
            fact(
                "Binary",
                format!("{} for {}", sized(binary.size), binary.name),
            );
            fact(
                "Native code",
                binary.native_size.map(sized).unwrap_or_default(),
            );
        }
    }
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

fn print_entry(entry: &EntryDetails) {
    let info = &entry.info;
    fact("Program", &info.name);
    fact("Key", info.key);
    info.state.inspect(|state| fact("State", state));
    fact("Note", info.note.as_deref().unwrap_or_default());
    let shapes = Vec::from_iter(info.shapes.iter().map(ToString::to_string));
    fact("Shapes", shapes.join(", "));
    fact(
        "Driver",
        format!("{} {}", info.platform, info.driver_version),
    );
    fact("Device", info.devices.join(", "));
    let (step, time) = (entry.step, output::human_time(info.compile_time));
    fact(
        "Step",
        format!("{step} in {time}, from {}", entry.working_dir),
    );
    fact("Options", &entry.options);
    for header in &entry.headers {
        fact("Header", header);
    }
    for object in &entry.objects {
        fact("Object", object);
    }
    for kernel in &entry.kernels {
        fact("Kernel", declaration(kernel));
    }
    if let Some((path, used)) = info.path.as_ref().zip(info.used) {
        let (size, used) = (size(info.size), times::ago(used));
        fact("File", format!("{} ({size}, used {used})", path.display()));
    }
}

fn declaration(kernel: &KernelInfo) -> String {
    let declared = |argument: &ArgumentInfo| format!("{} {}", argument.type_name, argument.name);
    let arguments = match &kernel.arguments {
        Some(arguments) => arguments.iter().map(declared).collect(),
        // Only the name is known, since a kernel with no arguments has an empty list.
        None if kernel.argument_count == 0 => return kernel.name.clone(),
        None => vec!["_".to_owned(); kernel.argument_count.min(256) as usize],
    };
    let (name, arguments) = (&kernel.name, arguments.join(", "));
    format!("{name}({arguments}) {}", kernel.attributes)
        .trim_end()
        .to_owned()
}
