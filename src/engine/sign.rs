//! From a job to its signature, or to the reason why it can have none.

use std::collections::{BTreeMap, HashMap};
use std::io::{self, Read};
use std::path::Path;
use std::sync::{LazyLock, Mutex};
use std::time::UNIX_EPOCH;

use super::{Engine, Job, Target, locked};
use crate::digest::Key;
use crate::drivers::{self, Support};
use crate::includes::{self, Includes};
use crate::opencl::{self, Library, Platform};
use crate::options::{self, BuildOption};
use crate::outcome::{Cause, Reason};
use crate::recipe::{Input, Recipe};
use crate::settings::Mode;
use crate::signature::{Field, Signature, machine_fields};
use crate::store::Kind;
use crate::tiers::NO_FOLDER;

pub(crate) struct Signed {
    pub signature: Signature,
    pub includes: Includes,
}

impl Signed {
    pub fn key(&self) -> Key {
        self.signature.key()
    }
}

impl Engine {
    pub fn sign(&self, job: &Job) -> Result<Signed, Reason> {
        self.check_cacheable(job)?;
        let variables = drivers::variables(job.target.driver.signs_variable);
        let options = all_options(&job.recipe, &job.target, &variables);
        if let Some(option) = options.iter().find(|option| option.hides_an_option()) {
            let text = format!("drivers differ on where the option {option} ends");
            return Err(Reason::new(Cause::Unsettled, text));
        }
        let mut includes = scan_with(&job.recipe, &options);
        if let Some(doubt) = includes.doubt.take() {
            return Err(doubt);
        }
        let parts = job.parts.iter().map(|part| {
            part.key().ok_or_else(|| {
                Reason::new(
                    Cause::Unsettled,
                    format!("{} was built without the cache", part.job.name),
                )
            })
        });
        let parts = parts.collect::<Result<Vec<_>, _>>()?;
        let machine = self.machine(&job.target, &variables)?;
        let signature = Signature::new(&machine, &job.recipe, &includes.fields, &parts);
        self.reporter.debug(format_args!(
            "{} has the signature\n{}",
            job.name,
            signature.text()
        ));
        Ok(Signed {
            signature,
            includes,
        })
    }

    /// Whether the job still has this signature, with no header touched since it was signed.
    pub(super) fn still_signs(&self, job: &Job, signed: &Signed) -> bool {
        let same =
            |now: Signed| now.key() == signed.key() && signed.includes.unchanged(&now.includes);
        self.sign(job).is_ok_and(same)
    }

    fn check_cacheable(&self, job: &Job) -> Result<(), Reason> {
        let (cause, text) = if self.settings.mode == Mode::Off {
            (Cause::Off, "the cache is off")
        } else if !job.cached {
            (Cause::Off, "the cache is off for this program")
        } else if self.tiers.is_empty() {
            self.reporter.warn(NO_FOLDER, NO_FOLDER);
            (Cause::NoFolder, NO_FOLDER)
        } else if let Support::Broken(why) = job.target.driver.support
            && !self.settings.broken_drivers
        {
            (Cause::BrokenDriver, why)
        } else if job
            .target
            .kinds
            .windows(2)
            .any(|pair| pair[0].archive_name() == pair[1].archive_name())
        {
            (Cause::Unsettled, "two different devices have the same name")
        } else {
            return Ok(());
        };
        Err(Reason::new(cause, text))
    }

    /// The fields of a signature that describe `target` as this process has it.
    pub fn machine(
        &self,
        target: &Target,
        variables: &BTreeMap<String, String>,
    ) -> Result<Vec<Field>, Reason> {
        type Ids = Vec<(String, String)>;
        // A loaded driver does not change.
        static KNOWN: LazyLock<Mutex<HashMap<Platform, Ids>>> = LazyLock::new(Mutex::default);
        let known = locked(&KNOWN).get(&target.platform).cloned();
        let libraries = match known {
            Some(libraries) => libraries,
            None => {
                let found =
                    opencl::compiler_libraries(target.platform, target.driver.late_libraries);
                let ids = found.into_iter().map(|library| self.identify(library));
                let ids = ids.collect::<Result<Ids, _>>()?;
                locked(&KNOWN).insert(target.platform, ids.clone());
                ids
            }
        };
        Ok(machine_fields(
            &target.platform_identity,
            &target.kinds,
            &libraries,
            variables,
        ))
    }

    /// A library's name, less the version that depends on how it was opened, and its id.
    fn identify(&self, Library { path, build_id }: Library) -> Result<(String, String), Reason> {
        let file_name = path.file_name().unwrap_or_default().to_string_lossy();
        let name = file_name.split(".so").next().unwrap_or_default().to_owned();
        let id = build_id
            .map_or_else(|| self.content_id(&path), Ok)
            .map_err(|error| {
                let text = format!(
                    "cannot identify the compiler library {}: {error}",
                    path.display()
                );
                Reason::new(Cause::Unsettled, text)
            })?;
        Ok((name, id))
    }

    /// The id of a library that was linked without one, as conda's and Intel's are. Hashing
    /// LLVM takes tens of milliseconds, so a note keeps the answer for that size and time.
    fn content_id(&self, path: &Path) -> io::Result<String> {
        const PREFIX: &str = "content ";
        let mut file = std::fs::File::open(path)?;
        let metadata = file.metadata()?;
        // Whole seconds, because container images keep no more.
        let modified = metadata
            .modified()?
            .duration_since(UNIX_EPOCH)
            .unwrap_or_default()
            .as_secs();
        let note = Key::of(format!(
            "library {} {} {modified}",
            path.display(),
            metadata.len()
        ));
        let noted = self.tiers.folders().find_map(|store| {
            let id = io::read_to_string(store.open(Kind::Note, &note).ok()??.file.take(64)).ok()?;
            Some(id).filter(|id| id.len() == PREFIX.len() + 32 && id.starts_with(PREFIX))
        });
        if let Some(id) = noted {
            return Ok(id);
        }
        let (mut hasher, mut buffer) = (twox_hash::XxHash3_128::new(), vec![0; 128 << 10]);
        while let count @ 1.. = file.read(&mut buffer)? {
            hasher.write(&buffer[..count]);
        }
        let id = format!("{PREFIX}{:032x}", hasher.finish_128());
        if let Some(store) = self.tiers.writable() {
            let _ = store.write(Kind::Note, &note, id.as_bytes());
        }
        Ok(id)
    }
}

/// The headers that a recipe reaches on `target`, as things stand now.
pub(crate) fn scan(
    recipe: &Recipe,
    target: &Target,
    embedded: Option<includes::Embedded>,
) -> Includes {
    let variables = drivers::variables(target.driver.signs_variable);
    let options = all_options(recipe, target, &variables);
    match (recipe.source(), embedded) {
        (Some(source), Some(_)) => includes::scan(&includes::Inputs {
            source,
            options: &options,
            embedded,
        }),
        _ => scan_with(recipe, &options),
    }
}

fn scan_with(recipe: &Recipe, options: &[BuildOption]) -> Includes {
    let Input::Source { text, embedded } = &recipe.input else {
        return Includes::default();
    };
    let held = |name: &str| Ok(embedded.get(name).cloned());
    let embedded = (!embedded.is_empty()).then_some(&held as includes::Embedded);
    includes::scan(&includes::Inputs {
        source: text,
        options,
        embedded,
    })
}

/// The recipe's options, then those that the driver adds from its variables or by itself.
fn all_options(
    recipe: &Recipe,
    target: &Target,
    variables: &BTreeMap<String, String>,
) -> Vec<BuildOption> {
    let texts = target
        .driver
        .option_variables
        .iter()
        .filter_map(|name| variables.get(*name));
    let added = texts.flat_map(|text| options::parse(text));
    let folders = (target.driver.system_folders)().into_iter();
    let added = added.chain(folders.map(BuildOption::IncludeDir));
    recipe.options.iter().cloned().chain(added).collect()
}
