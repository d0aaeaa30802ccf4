//! Final code for a driver whose binary is intermediate: its own cache's file, or native code.

use std::time::SystemTime;

use super::grow::{self, Collected};
use super::load::{bases, load_binaries, restore_all};
use super::place::Place;
use super::plan::objection;
use crate::common::digest::Key;
use crate::common::error::{Error, ErrorKind, Result};
use crate::driver::Target;
use crate::driver::{Jit, JitInput, JitRefusal};
use crate::entry::{Entry, EntryState};
use crate::opencl::is_shortage;
use crate::recipe::{Recipe, Step};
use crate::store::folder::{Kind, Store};
use crate::store::settings::Settings;

pub(crate) struct NativeJob<'a> {
    pub recipe: &'a Recipe,
    pub target: &'a Target,
    pub jit: &'a Jit,
    pub store: &'a Store,
    pub settings: &'a Settings,
}

impl NativeJob<'_> {
    /// Adds what a source build that began at `started` has left in the driver's cache: as native
    /// code where that is allowed and proves good, else as the driver's files. Nothing is compiled.
    pub fn collect(&self, entry: &mut Entry, started: SystemTime) -> Result<()> {
        let found = self.files_of(entry)?;
        // An older file may be an older driver's, which only the driver can tell.
        let native_in = |index: usize, input: &JitInput| {
            let mut own = found
                .iter()
                .filter(|(file, time)| file.device == index && *time >= started);
            let native = own.find_map(|(file, _)| (self.jit.native_in)(input, &file.bytes));
            native
                .map(<[u8]>::to_vec)
                .ok_or(JitRefusal::ForNow(String::new()))
        };
        if !self.add_native(entry, native_in).unwrap_or(false) {
            grow::add_files(
                entry,
                &Vec::from_iter(found.into_iter().map(|(file, _)| file)),
                None,
            );
        }
        Ok(())
    }

    /// Compiles native code or, where that is not to be had, has the driver make its file.
    pub fn generate(&self, entry: &mut Entry) -> Result<()> {
        if !self.add_native(entry, |_, input| (self.jit.compile)(input))? {
            load_binaries(self.recipe, self.target, &bases(entry, self.target)?)?;
            let files = self.files_of(entry)?.into_iter().map(|(file, _)| file);
            grow::add_files(entry, &Vec::from_iter(files), None);
        }
        Ok(())
    }

    fn files_of(&self, entry: &Entry) -> Result<Vec<(Collected, SystemTime)>> {
        let (bases, reporter) = (bases(entry, self.target)?, self.store.reporter);
        let mut places = restore_all(entry, self.target, &bases, reporter);
        Ok(places.iter_mut().flat_map(Place::new_files).collect())
    }

    /// Adds the native code that `make` gives for each kind of device, and says whether it did.
    /// Where that can never be, the entry gets the reason.
    fn add_native(
        &self,
        entry: &mut Entry,
        make: impl Fn(usize, &JitInput) -> Result<Vec<u8>, JitRefusal>,
    ) -> Result<bool> {
        if entry.summary.note.is_some() || objection(self.target, self.settings).is_some() {
            return Ok(false);
        }
        let marker = Key::of(format!("trying native code of {}", entry.key()));
        let native = match self.store.open(Kind::Note, &marker)? {
            Some(_) => Err(JitRefusal::Always(
                "a process died while trying its native code".into(),
            )),
            None => self.for_each_kind(entry, make).and_then(|native| {
                // The trial can crash the driver. The marker then tells the next process.
                let marked = self.store.write(Kind::Note, &marker, b"");
                marked.map_err(|error| JitRefusal::ForNow(error.to_string()))?;
                try_out(self, entry, &native).map(|()| native)
            }),
        };
        self.store.remove(Kind::Note, &marker)?;
        match native {
            Ok(native) => {
                let names = self.target.archive_names();
                names
                    .iter()
                    .zip(native)
                    .for_each(|(name, code)| entry.set_native(name, code));
                entry.summary.state = EntryState::Finished;
                Ok(true)
            }
            Err(JitRefusal::Always(why)) => {
                entry.summary.state = entry.summary.state.max(EntryState::Intermediate);
                entry.summary.note = Some(format!("the PTX is kept, because {why}"));
                Ok(false)
            }
            Err(JitRefusal::ForNow(why)) => Err(Error::new(ErrorKind::Store, why)),
        }
    }

    fn for_each_kind(
        &self,
        entry: &Entry,
        make: impl Fn(usize, &JitInput) -> Result<Vec<u8>, JitRefusal>,
    ) -> Result<Vec<Vec<u8>>, JitRefusal> {
        let mut options = self.recipe.options.clone();
        let stored = entry.recipe();
        let mut parts = stored.map_err(|damage| JitRefusal::Always(damage.0))?.parts;
        while let Some(part) = parts.pop() {
            options.extend(part.options);
            parts.extend(part.parts);
        }
        let devices = self.target.by_kind(self.target.each()).into_iter();
        let native = devices.enumerate().map(|(index, (device, kind))| {
            let input = JitInput {
                binary: entry.binary(&kind.archive_name()).unwrap_or_default(),
                options: &options,
                is_linked: self.recipe.step == Step::Link,
                api: self.target.context.api(),
                device,
            };
            make(index, &input)
        });
        native.collect()
    }
}

/// Loads the native code, and compares its kernels with those of the source build.
fn try_out(work: &NativeJob, entry: &Entry, native: &[Vec<u8>]) -> Result<(), JitRefusal> {
    let target = work.target;
    let refused = |error: Error| match is_shortage(&error) {
        true => JitRefusal::ForNow(error.to_string()),
        false => JitRefusal::Always(format!("the driver refused its native code: {error}")),
    };
    let handle = load_binaries(work.recipe, target, native).map_err(refused)?;
    let expected = entry
        .limits()
        .map_err(|damage| JitRefusal::Always(damage.0))?;
    for (device, expected) in target
        .by_kind(target.devices.iter())
        .into_iter()
        .zip(expected)
    {
        let mut names = handle.kernel_names().map_err(refused)?;
        names.sort();
        if !names
            .iter()
            .eq(expected.iter().map(|limits| &limits.kernel))
        {
            return Err(JitRefusal::Always(
                "its native code lists other kernels".into(),
            ));
        }
        let found = handle.kernel_limits(*device).map_err(refused)?;
        if let Some((found, _)) = found
            .iter()
            .zip(&expected)
            .find(|(found, expected)| found != expected)
        {
            let why = format!(
                "the native code of {} has other work-group info",
                found.kernel
            );
            return Err(JitRefusal::Always(why));
        }
    }
    Ok(())
}
