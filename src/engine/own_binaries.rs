//! Apps that keep binaries of their own. The driver gets such a binary as it is, and the code
//! that it then compiles is kept in an entry whose source is that binary.

use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime};

use super::built::{BuildResult, BuiltProgram};
use super::engine::Engine;
use super::ledger::Record;
use super::miss::refresh_time;
use super::request::{Keyed, Part, Request};
use super::stored_recipe::stored_recipe;
use crate::common::digest::{Digest, Key};
use crate::common::outcome::{Cause, Outcome, OutcomeKind, Reason};
use crate::driver::Target;
use crate::entry::{Entry, EntryState, Metadata, Summary};
use crate::launch_code::grow;
use crate::launch_code::kernels;
use crate::launch_code::load::restore_all;
use crate::launch_code::place::Place;
use crate::launch_code::watch::Watch;
use crate::recipe::Input;
use crate::recipe::kernel_info::KernelInfo;
use crate::store::folder::{Kind, Wait};
use crate::store::remote_queue;
use crate::store::settings::Mode;
use crate::store::tiers::{Found, Reach};

/// A build of the app's binaries that the driver is about to make, with its code restored.
pub(crate) struct Prepared {
    request: Arc<Request>,
    keyed: Arc<Keyed>,
    found: Found,
    is_new: bool,
    outcome: Outcome,
    places: Vec<Place>,
    began: SystemTime,
}

impl Prepared {
    /// Lists the program's kernels in a new entry, if code is to be generated for each.
    pub fn name_kernels(&mut self, names: impl FnOnce() -> Vec<String>) {
        let named = |name| KernelInfo {
            name,
            attributes: String::new(),
            argument_count: 0,
            arguments: None,
        };
        if self.is_new && self.request.target.driver.shaders().is_some() {
            let kernels = Vec::from_iter(names().into_iter().map(named));
            self.found.entry.set_kernels(&kernels);
        }
    }
}

impl Engine {
    /// Records a build that the driver is given as the app made it.
    pub fn record_bypass(&self, request: &Request, reason: Reason) {
        let record = Record::bare(Duration::ZERO);
        self.ledger
            .record(request, &Outcome::bypass(reason), record);
    }

    /// Restores the code of `binaries`, one for each kind of device. `None` for a bypass.
    pub fn prepare_own(&self, mut request: Request, binaries: &[&[u8]]) -> Option<Prepared> {
        let (began, digest) = (SystemTime::now(), digest_of(binaries));
        request.recipe.input = Input::Binaries(digest);
        let has_folder =
            |(index, own): (usize, &&[u8])| request.target.code_folder(index, own).is_some();
        let shaders = request.target.driver.shaders();
        let may_get_code = shaders.is_none() || self.settings.native_code;
        let keyed = match may_get_code && binaries.iter().enumerate().all(has_folder) {
            true => self.key_maker.make_key(&request),
            false => Err(Reason::new(
                Cause::OwnBinaries,
                "the app gave its own binaries",
            )),
        };
        let keyed = keyed
            .map_err(|why| self.record_bypass(&request, why))
            .ok()?;
        let reads = self.settings.mode != Mode::Refresh;
        let found = reads.then(|| self.tiers.find(keyed.key(), Reach::RemoteToo, Ok).ok());
        let is_new = !matches!(found, Some(Some(_)));
        let (found, outcome) = match found.flatten() {
            Some(found) => {
                let outcome = Outcome::hit(format!(
                    "the app's own binary, with code from {}",
                    found.place
                ));
                (found, outcome)
            }
            None => {
                let origin = reads.then(|| self.origin_of(digest, &keyed)).flatten();
                let outcome = match &origin {
                    Some(_) => Outcome::hit("the app's own binary, with the code of its source"),
                    None if !reads => Outcome::miss(super::lookup::refresh()),
                    None => Outcome::miss(Reason::new(
                        Cause::OwnBinaries,
                        "first load of the app's own binary",
                    )),
                };
                let mut entry = new_entry(&request, &keyed, binaries, origin.as_ref());
                if !reads {
                    let earlier = self.tiers.nearby(keyed.key());
                    entry.metadata.refreshed = refresh_time(earlier.as_ref(), Cause::Refresh);
                    self.remove_compiled(&entry, &request.target, binaries);
                }
                (
                    Found {
                        entry,
                        path: None,
                        place: String::new(),
                    },
                    outcome,
                )
            }
        };
        let outcome = kernels::remark(outcome, &found.entry, &request.target);
        request.name.clone_from(&found.entry.summary.name);
        Some(Prepared {
            places: restore_all(&found.entry, &request.target, binaries, self.reporter),
            request: request.into(),
            keyed: keyed.into(),
            found,
            is_new,
            outcome,
            began,
        })
    }

    /// Removes the driver's cached code for the app's binaries, so that it compiles afresh. A
    /// source build would get a new salt for that, but a binary takes none.
    fn remove_compiled(&self, entry: &Entry, target: &Target, binaries: &[&[u8]]) {
        for mut place in restore_all(entry, target, binaries, self.reporter) {
            for (file, _) in place.new_files() {
                let _ = std::fs::remove_file(place.folder.root().join(file.name));
            }
        }
    }

    /// Stores and watches the program, once the driver has built it.
    pub fn adopt_own(
        &self,
        prepared: Prepared,
        is_built: bool,
        started: Instant,
    ) -> Option<Arc<BuiltProgram>> {
        let Prepared {
            request,
            keyed,
            mut found,
            is_new,
            mut outcome,
            places,
            began,
        } = prepared;
        if !is_built {
            self.record_bypass(
                &request,
                Reason::new(
                    Cause::OwnBinaries,
                    "the driver refused the app's own binaries",
                ),
            );
            return None;
        }
        let key = keyed.key();
        let mut watch = Watch::new(
            self.tiers.clone(),
            &found.entry,
            request.target.driver,
            places,
            began,
        );
        if outcome.kind() == OutcomeKind::Hit {
            watch.listener = Some(self.ledger.listener(&request.name, key, began));
        }
        if let Some(store) = self.tiers.writable().filter(|_| is_new) {
            match self.tiers.put(&found.entry) {
                Ok(_) => found.path = Some(store.path(Kind::Entry, &key)),
                Err(error) => outcome = self.not_stored(&request, store, outcome, &error),
            }
        }
        remote_queue::entry_used(&self.tiers, key, Some(&found.entry));
        if watch.awaits_one_look() {
            watch.collect_or_warn(Wait::WhileAlive);
        }
        let mut built = self.program(&request, None);
        (built.keyed, built.watch_handle) = (Some(keyed), Some(self.watch(watch)));
        built.set_entry(found.entry, found.path);
        Some(
            self.record(BuildResult::new(built.into(), outcome, began), started)
                .built,
        )
    }

    /// Notes that the app has been given `binaries` of `built`, one for each device. When it comes
    /// back with them, they can then have the code that it goes on to launch from the source.
    pub fn note_handed_out(&self, built: &BuiltProgram, binaries: &[Vec<u8>]) -> Option<()> {
        let (store, entry) = (self.tiers.writable()?, built.entry()?);
        let (target, key) = (&built.request.target, built.key()?);
        let binaries = target.by_kind(binaries.iter().map(Vec::as_slice));
        built
            .request
            .recipe
            .is_executable()
            .then(|| target.code_folder(0, binaries[0]))??;
        let (note, text) = (origin_note(digest_of(&binaries)), origin_text(&entry));
        if self.read_note(note).as_ref() != Some(&text) {
            store.write(Kind::Note, &note, text.as_bytes()).ok()?;
            self.keep_drivers_files(&entry, target, &binaries, key);
        }
        Some(())
    }

    /// Adds the driver's own cache files to `entry`. Its native code is used only when we load the
    /// program; an app that loads the binary itself needs those files.
    fn keep_drivers_files(&self, entry: &Entry, target: &Target, binaries: &[&[u8]], key: Key) {
        if entry.has_limits() {
            let mut places = restore_all(entry, target, binaries, self.reporter);
            let files = places.iter_mut().flat_map(Place::new_files);
            let files = Vec::from_iter(files.map(|(file, _)| file));
            let add = |entry: &mut Entry| _ = grow::add_files(entry, &files, None);
            let _ = self.tiers.update(key, Wait::WhileAlive, add);
        }
    }

    /// The entry that the app got these binaries from, as
    /// [`note_handed_out`](Self::note_handed_out) recorded it, if that entry is still the same.
    fn origin_of(&self, digest: Digest, keyed: &Keyed) -> Option<Entry> {
        let text = self.read_note(origin_note(digest))?;
        let origin = self.tiers.nearby(text.split(' ').next()?.parse().ok()?)?;
        let is_for_here = origin.signature.machine() == keyed.signature.machine();
        (is_for_here && origin_text(&origin) == text).then_some(origin)
    }

    fn read_note(&self, note: Key) -> Option<String> {
        self.tiers
            .folders()
            .find_map(|store| store.read_note(&note))
    }
}

fn digest_of(binaries: &[&[u8]]) -> Digest {
    Digest::of(Vec::from_iter(
        binaries.iter().flat_map(|own| Digest::of(own).0),
    ))
}

fn origin_note(digest: Digest) -> Key {
    Key::of(format!("origin of binaries {digest}"))
}

fn origin_text(entry: &Entry) -> String {
    format!("{} {}", entry.key(), entry.metadata.refreshed)
}

fn new_entry(
    request: &Request,
    keyed: &Keyed,
    binaries: &[&[u8]],
    origin: Option<&Entry>,
) -> Entry {
    let summary = Summary {
        name: origin.map_or("binary".into(), |own| {
            format!("{} (binary)", own.summary.name)
        }),
        state: EntryState::Finished,
        note: None,
        shapes: Default::default(),
        devices: request.target.archive_names(),
        compile_ms: 0.0,
    };
    let mut entry = Entry::new(keyed.signature.clone(), summary, Metadata::default());
    let recipe = stored_recipe(request, keyed, &mut entry);
    entry.set_recipe(&recipe);
    entry.set_kernels(&[]);
    for (name, binary) in request.target.archive_names().iter().zip(binaries) {
        entry.set_binary(name, binary.to_vec());
    }
    if let Some(origin) = origin {
        entry.take_launch_code(origin);
        entry.metadata.origins.clone_from(&origin.metadata.origins);
    }
    entry.metadata.wanted.clear();
    entry
}
