//! Changing files so that each change can be taken back exactly.
//!
//! A user's file is changed in place, so that its links, owner and mode stay as they are.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use anyhow::Context;
use serde::{Deserialize, Serialize};

use super::places::Wanted;
use crate::output::{self, Report, clean};

/// It ends the line that we add to another's file.
const MARK: &str = " # added by `clstash enable`";
/// It follows the mark if the file's last line had no end.
const ALSO_LINE_END: &str = ", with the line end before it";

/// What `enable` has done. It is saved before each change, so that an interrupted one is undone too.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Changes {
    /// Files that hold a line of ours.
    shared: BTreeSet<PathBuf>,
    /// Files that are ours alone.
    own: BTreeSet<PathBuf>,
    /// Folders and shared files that were not there before.
    new: BTreeSet<PathBuf>,
    #[serde(skip)]
    record: PathBuf,
}

#[derive(Clone, Copy, Debug, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Verb {
    Created,
    Changed,
    Restored,
    Removed,
}

#[derive(Serialize)]
struct Change {
    change: Verb,
    path: String,
}

impl Report for Change {
    fn print(&self) {
        let verb = console::style(format!("{:>9}", format!("{:?}", self.change)));
        output::line(format!("{} {}", verb.green().bold(), clean(&self.path)));
    }
}

pub fn tell(change: Verb, path: &Path) {
    let path = path.display().to_string();
    let _ = output::report(&Change { change, path });
}

impl Changes {
    pub fn load(record: &Path) -> Self {
        let bytes = fs::read(record).unwrap_or_default();
        Self {
            record: record.into(),
            ..serde_json::from_slice(&bytes).unwrap_or_default()
        }
    }

    /// Makes the folder of `path`, which is about to be written.
    fn prepare(&mut self, path: &Path) -> anyhow::Result<()> {
        let is_absent = |own: &&Path| own.symlink_metadata().is_err();
        let absent = path.ancestors().take_while(is_absent);
        self.new.extend(absent.map(Into::into));
        fs::create_dir_all(path.with_file_name(""))?;
        Ok(fs::write(&self.record, serde_json::to_vec_pretty(self)?)?)
    }

    pub fn link(&mut self, link: &Path, layer: &Path) -> anyhow::Result<()> {
        if fs::read_link(link).is_ok_and(|target| target == layer) {
            return Ok(());
        }
        let is_replaced = fs::remove_file(link).is_ok();
        self.prepare(link)
            .and_then(|()| Ok(std::os::unix::fs::symlink(layer, link)?))
            .with_context(|| format!("cannot write {}", link.display()))?;
        tell(verb_for(is_replaced), link);
        Ok(())
    }

    pub fn apply(&mut self, wanted: &Wanted) -> anyhow::Result<()> {
        let (path, text) = (&wanted.path, &wanted.text);
        let mut write = || {
            let old = if_present(fs::read(path))?;
            let bytes = old.as_deref().unwrap_or_default();
            let line = format!("{text}{MARK}");
            if !wanted.is_shared && bytes != text.as_bytes() {
                self.own.insert(path.clone());
                self.prepare(path)?;
                fs::write(path, text)?;
            } else if wanted.is_shared && memchr::memmem::find(bytes, line.as_bytes()).is_none() {
                self.shared.insert(path.clone());
                self.prepare(path)?;
                remove_line(path)?;
                add_line(path, &line)?;
            } else {
                return Ok(());
            }
            tell(verb_for(old.is_some()), path);
            anyhow::Ok(())
        };
        let line = text.trim_end();
        write().with_context(|| format!("cannot add `{line}` to {}", path.display()))
    }

    /// Takes back all that it can, and gives what went wrong with the rest.
    pub fn undo(mut self, link: &Path, usual: &[Wanted]) -> Vec<anyhow::Error> {
        for file in usual {
            match file.is_shared {
                true => self.shared.insert(file.path.clone()),
                false => self.own.insert(file.path.clone()),
            };
        }
        let remove = |path: &Path| Ok(if_present(fs::remove_file(path))?.map(|()| Verb::Removed));
        let restore = |path: &Path| match remove_line(path)? {
            true if self.new.contains(path) && path.metadata()?.len() == 0 => remove(path),
            has_changed => Ok(has_changed.then_some(Verb::Restored)),
        };
        let own = std::iter::once(link).chain(self.own.iter().map(|path| &**path));
        let own = own.map(|path| (path, remove(path)));
        let mut failures = Vec::new();
        for (path, result) in own.chain(self.shared.iter().map(|path| (&**path, restore(path)))) {
            let result: io::Result<_> = result;
            match result.with_context(|| format!("cannot restore {}", path.display())) {
                Ok(verb) => verb.into_iter().for_each(|verb| tell(verb, path)),
                Err(error) => failures.push(error),
            }
        }
        if failures.is_empty() {
            let _ = fs::remove_file(&self.record);
            // Inner folders come first, and one that has gained a file stays.
            (self.new.iter().rev()).for_each(|folder| _ = fs::remove_dir(folder));
        }
        failures
    }
}

fn verb_for(was_there: bool) -> Verb {
    match was_there {
        true => Verb::Changed,
        false => Verb::Created,
    }
}

fn if_present<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        result => result.map(Some),
    }
}

fn add_line(path: &Path, line: &str) -> io::Result<()> {
    let mut file = File::options().create(true).append(true).open(path)?;
    let old = fs::read(path)?;
    let text = match old.last() {
        None | Some(b'\n') => format!("{line}\n"),
        Some(_) => format!("\n{line}{ALSO_LINE_END}\n"),
    };
    // Half a line, as on a full disk, would break the user's shell.
    (file.write_all(text.as_bytes())).inspect_err(|_| _ = file.set_len(old.len() as u64))
}

/// Says whether there was a line of ours. The file only shrinks, so a full disk loses nothing.
fn remove_line(path: &Path) -> io::Result<bool> {
    let old = if_present(fs::read(path))?.unwrap_or_default();
    let is_ours = |line: &&[u8]| memchr::memmem::find(line, MARK.as_bytes()).is_some();
    let lines = old.split_inclusive(|&byte| byte == b'\n');
    let mut new = Vec::from_iter(lines.filter(|line| !is_ours(line)).flatten().copied());
    if new.len() == old.len() {
        return Ok(false);
    }
    if old.ends_with(format!("{MARK}{ALSO_LINE_END}\n").as_bytes()) {
        new.pop();
    }
    let file = File::options().write(true).open(path)?;
    file.write_all_at(&new, 0)?;
    file.set_len(new.len() as u64).map(|()| true)
}
