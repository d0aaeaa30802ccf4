//! `clstash keygen`.

use std::path::PathBuf;
use std::process::ExitCode;

use clstash::SigningKey;

use crate::args::Global;
use crate::output;

/// Make a key that signs bundles and remote entries, and print its public key
#[derive(clap::Args)]
#[command(after_help = "Examples:
  clstash keygen fleet.key > fleet.pub
  export CLSTASH_TRUST=$(clstash keygen --show fleet.key)")]
pub struct Args {
    /// The file for the secret key; one that exists is never replaced
    #[arg(default_value = "clstash.key")]
    file: PathBuf,
    /// Make nothing; print the public key of the key in FILE
    #[arg(long)]
    show: bool,
}

pub fn run(Args { file, show }: Args, global: &Global) -> anyhow::Result<ExitCode> {
    let key = match show {
        true => SigningKey::open(&file)?,
        false => SigningKey::create(&file)?,
    };
    let (public_key, file) = (key.public_key(), file.to_string_lossy());
    if global.json {
        output::json(&serde_json::json!({ "public_key": public_key, "file": file }))?;
        return Ok(ExitCode::SUCCESS);
    }
    output::line(public_key);
    if !show {
        output::note(format_args!(
            "the secret key is in {file}; name that file in CLSTASH_SIGNING_KEY where you push, \
             and put the public key in CLSTASH_TRUST where you read"
        ));
    }
    Ok(ExitCode::SUCCESS)
}
