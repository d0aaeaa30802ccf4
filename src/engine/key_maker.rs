//! From a request to its signature, or to the reason why it can have none.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

use super::header_tree;
use super::machine::{binary_fields, machine};
use super::request::{Keyed, Request};
use crate::common::outcome::{Cause, Reason};
use crate::driver::Target;
use crate::driver::{self, Support};
use crate::key::includes::{self, Includes};
use crate::key::signature::{Field, Signature};
use crate::recipe::options::{self, BuildOption};
use crate::recipe::{Input, Recipe, check_case};
use crate::store::settings::{Mode, Settings};
use crate::store::tiers::{NO_FOLDER, Tiers};

pub(crate) struct KeyMaker {
    pub(super) settings: Arc<Settings>,
    pub(super) tiers: Arc<Tiers>,
}

impl KeyMaker {
    pub fn make_key(&self, request: &Request) -> Result<Keyed, Reason> {
        self.check_cacheable(request)?;
        let variables = driver::variables(request.target.driver.variables.is_signed);
        let options = all_options(&request.recipe, &request.target, &variables);
        if let Some(option) = options.iter().find(|option| option.hides_an_option()) {
            let text = format!("drivers differ on where the option {option} ends");
            return Err(Reason::new(Cause::Unsettled, text));
        }
        let mut includes = scan_with(&request.recipe, &options, request.readable.as_deref());
        if let Some(doubt) = includes.doubt.take() {
            return Err(doubt);
        }
        let parts = request.parts.iter().map(|part| {
            part.key().ok_or_else(|| {
                Reason::new(
                    Cause::Unsettled,
                    format!("{} was built without the cache", part.request().name),
                )
            })
        });
        let parts = parts.collect::<Result<Vec<_>, _>>()?;
        let machine = machine(&self.tiers, &request.target, &variables)?;
        let rest = [&includes.fields[..], &binary_fields(request)?].concat();
        let signature = Signature::new(&machine, &request.recipe, &rest, &parts);
        let signature = header_tree::as_apps_signature(signature, request, &includes);
        self.tiers.reporter.debug(format_args!(
            "{} has the signature\n{}",
            request.name,
            signature.text()
        ));
        Ok(Keyed {
            signature,
            includes,
        })
    }

    /// The fields of a signature that describe `target` as this process has it.
    pub fn machine(&self, target: &Target) -> Result<Vec<Field>, Reason> {
        let variables = driver::variables(target.driver.variables.is_signed);
        machine(&self.tiers, target, &variables)
    }

    /// Whether the request still has this signature, with no header touched since it was signed.
    pub(super) fn has_same_key(&self, request: &Request, keyed: &Keyed) -> bool {
        let same = |now: Keyed| now.key() == keyed.key() && keyed.includes.unchanged(&now.includes);
        self.make_key(request).is_ok_and(same)
    }

    fn check_cacheable(&self, request: &Request) -> Result<(), Reason> {
        let (cause, text) = if self.settings.mode == Mode::Off {
            (Cause::Off, "the cache is off")
        } else if !request.cached {
            (Cause::Off, "the cache is off for this program")
        } else if self.tiers.is_empty() {
            self.tiers.reporter.warn(NO_FOLDER, NO_FOLDER);
            (Cause::NoFolder, NO_FOLDER)
        } else if let Support::Broken(why) = request.target.driver.support
            && !self.settings.broken_drivers
        {
            (Cause::BrokenDriver, why)
        } else if request
            .target
            .kinds
            .windows(2)
            .any(|pair| pair[0].archive_name() == pair[1].archive_name())
        {
            (Cause::Unsettled, "two different devices have the same name")
        } else if let Some(why) = request.target.code().why_unsafe(&request.target) {
            return Err(Reason::new(Cause::BrokenDriver, why));
        } else {
            return Ok(());
        };
        Err(Reason::new(cause, text))
    }
}

/// The headers that a recipe reaches on `target`, as things stand now.
pub(crate) fn scan(
    recipe: &Recipe,
    target: &Target,
    embedded: Option<includes::Embedded>,
) -> Includes {
    let variables = driver::variables(target.driver.variables.is_signed);
    let options = all_options(recipe, target, &variables);
    match (recipe.source(), embedded) {
        (Some(source), Some(_)) => includes::scan(&includes::Inputs {
            readable: None,
            typed: recipe.typed.as_deref(),
            source,
            options: &options,
            embedded,
        }),
        _ => scan_with(recipe, &options, None),
    }
}

pub(super) fn scan_with(
    recipe: &Recipe,
    options: &[BuildOption],
    readable: Option<&[PathBuf]>,
) -> Includes {
    let Input::Source { text, embedded } = &recipe.input else {
        return Includes::default();
    };
    let held = |name: &str| check_case(embedded, name).map(|()| embedded.get(name).cloned());
    let embedded = (!embedded.is_empty()).then_some(&held as includes::Embedded);
    includes::scan(&includes::Inputs {
        readable,
        typed: recipe.typed.as_deref(),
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
        .variables
        .with_options
        .iter()
        .filter_map(|name| variables.get(*name));
    let added = texts.flat_map(|text| options::parse(text));
    let folders = (target.driver.toolchain.system_folders)().into_iter();
    let added = added.chain(folders.map(BuildOption::IncludeDir));
    recipe.options.iter().cloned().chain(added).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::key::signature::machine_fields;
    use crate::opencl::{DeviceIdentity, PlatformIdentity};
    use crate::recipe::Step;

    /// If this fails, every stored entry has become a miss.
    #[test]
    fn the_signature_and_key_of_fixed_inputs_never_change() {
        let recipe = Recipe {
            step: Step::Build,
            typed: None,
            quoted: None,
            input: Input::Source {
                text: include_bytes!("../../fixtures/golden/v1/source/probe.cl")[..].into(),
                embedded: [("offset.h".into(), b"#define OFFSET 3\n"[..].into())].into(),
            },
            options: options::parse(
                r"-D N=4  -I fixtures/golden/v1/source/include -DPATH=a\b -cl-mad-enable",
            ),
        };
        let platform = PlatformIdentity {
            name: "Platform".into(),
            vendor: "Vendor".into(),
            version: "OpenCL 3.0".into(),
            profile: "FULL_PROFILE".into(),
            extensions: "cl_khr_icd".into(),
        };
        let device = DeviceIdentity {
            name: "Grafikprozessor ü ".into(),
            vendor: "Vendor".into(),
            driver_version: "1.2".into(),
            profile: "FULL_PROFILE".into(),
            version: "OpenCL 3.0".into(),
            extensions: "cl_khr_fp64 cl_khr_fp16".into(),
            device_type: opencl_sys::CL_DEVICE_TYPE_GPU,
            architecture: None,
        };
        let libraries = [("libcompiler".into(), "0123abcd".into())];
        let variables = [("FLAGS".into(), "two\nlines".into())].into();
        let mut machine = machine_fields(&platform, &[device], &libraries, &[], &variables);
        // The only fields that come from the real machine.
        for field in machine.iter_mut().filter(|field| field.tag == "os") {
            field.value = "any".into();
        }
        let includes = scan_with(&recipe, &recipe.options, None);
        let signature = Signature::new(&machine, &recipe, &includes.fields, &[]);
        assert_eq!(
            signature.text(),
            include_str!("../../fixtures/golden/v1/signature.txt")
        );
        assert_eq!(
            signature.key().to_string(),
            "0bf0c0a1cf7df0b00156e52064bfb5dac44a3aeef1dc1055569458604f8eb115"
        );
    }
}
