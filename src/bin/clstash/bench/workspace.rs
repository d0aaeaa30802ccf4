//! The folder that all samples work under, and the processes that they run in.

use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};

use anyhow::Context;
use tempfile::TempDir;

use super::measurement::Kind;
use crate::interrupts;

pub struct Workspace {
    root: PathBuf,
    /// Goes at the end, unless the user keeps the folder.
    temporary: Option<TempDir>,
}

impl Workspace {
    pub fn new(kept: Option<&Path>) -> anyhow::Result<Self> {
        // The first signal lets the folders be removed. A second one ends the command at once.
        interrupts::note_first()?;
        let temporary = kept.is_none().then(|| scratch_in(&std::env::temp_dir()));
        let temporary = temporary.transpose()?;
        let root = kept.or(temporary.as_ref().map(TempDir::path));
        let root = root.expect("a folder is kept or made");
        std::fs::create_dir_all(root).with_context(|| format!("cannot make {}", root.display()))?;
        Ok(Self {
            root: std::path::absolute(root)?,
            temporary,
        })
    }

    pub fn root(&self) -> &Path {
        &self.root
    }

    pub fn is_kept(&self) -> bool {
        self.temporary.is_none()
    }

    /// An empty folder for one sample.
    pub fn scratch(&self) -> anyhow::Result<TempDir> {
        scratch_in(&self.root)
    }

    /// Fails once the user has asked the command to stop.
    pub fn go_on(&self) -> anyhow::Result<()> {
        anyhow::ensure!(interrupts::noted().is_none(), "interrupted");
        Ok(())
    }

    /// Runs `command` to its end, with no input.
    pub fn run(&self, command: &mut Command) -> anyhow::Result<Output> {
        self.go_on()?;
        let output = command.stdin(Stdio::null()).output();
        self.go_on()?;
        output.with_context(|| format!("cannot run {}", command.get_program().display()))
    }
}

fn scratch_in(folder: &Path) -> anyhow::Result<TempDir> {
    TempDir::with_prefix_in("clstash-bench-", folder)
        .with_context(|| format!("cannot make a folder in {}", folder.display()))
}

/// The driver's cache for a sample: under `lasting` for a warm kind, else under `scratch`.
pub fn driver_cache(kind: Option<Kind>, lasting: &Path, scratch: &Path) -> anyhow::Result<PathBuf> {
    let folder = match kind.filter(|kind| kind.is_warm()) {
        Some(kind) => lasting.join(format!("{kind:?}")),
        None => scratch.join("driver"),
    };
    std::fs::create_dir_all(&folder)?;
    Ok(folder)
}

/// How a process that failed ended, with the last that it said.
pub fn last_words(output: &Output) -> String {
    let said = String::from_utf8_lossy(&output.stderr);
    let lines: Vec<_> = said.lines().collect();
    let last = lines[lines.len().saturating_sub(20)..].join("\n");
    format!("({})\n{last}", output.status).trim_end().into()
}
