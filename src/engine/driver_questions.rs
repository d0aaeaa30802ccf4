//! Has the driver answer what a scan of the headers leaves open.

use std::collections::BTreeSet;
use std::io;

use super::request::{Keyed, Request};
use super::staging::Staging;
use crate::common::digest::Digest;
use crate::common::error::Result;
use crate::common::outcome::{Cause, Reason};
use crate::key::includes::{Answers, Questions};
use crate::opencl::Handle;
use crate::recipe::options::{self, BuildOption, salt_option};

/// Fails with the reason for a bypass if the driver may read a header that the key lacks.
/// The driver's macros follow from the key, so a hit needs no such check.
pub(super) fn check_header_names(request: &Request, keyed: &Keyed) -> Result<(), Reason> {
    let text = match answers(request, keyed).map(|answers| &answers.driver_macro) {
        Ok(None) => return Ok(()),
        Ok(Some(name)) => format!("a computed include uses {name:.80}, which the driver defines"),
        Err(why) => format!("cannot tell which headers the driver reads: {why}"),
    };
    Err(Reason::new(Cause::Unsettled, text))
}

/// The driver is asked at most once for each `keyed`.
pub(super) fn answers<'a>(request: &Request, keyed: &'a Keyed) -> Result<&'a Answers, &'a String> {
    let find_out = || {
        let ask = |questions| kernel_names(request, questions).map_err(io::Error::other);
        let source = request.recipe.source().unwrap_or_default();
        (keyed.includes.ask_driver(source, ask)).map_err(|error| error.to_string())
    };
    keyed.includes.answers.get_or_init(find_out).as_ref()
}

/// The kernels that `questions` has on any of the request's devices.
fn kernel_names(request: &Request, questions: Questions) -> Result<BTreeSet<String>> {
    let Questions { source, headers } = questions;
    let digests = Vec::from_iter(headers.iter().map(|(name, text)| (name, Digest::of(text))));
    let salt = format!("{:.16}", Digest::of(format!("{digests:?}")));
    // Some drivers count warnings on the app's standard error.
    let mut options = vec![salt_option(&salt), BuildOption::Other("-w".into())];
    let mut staging = Staging::new(None);
    if !headers.is_empty() {
        options.push(staging.write_headers(&headers, &salt)?);
    }
    drop(headers);
    options.extend(without_files(&request.recipe.options).cloned());
    let target = &request.target;
    let mut names = BTreeSet::new();
    for device in target.by_kind(target.devices.iter().copied()) {
        let program = Handle::from_source(&target.context, &source)?;
        program.build(&[device], &options::join(&options))?;
        names.extend(program.kernel_names()?);
    }
    Ok(names)
}

/// The options that name no folder and no file.
fn without_files(options: &[BuildOption]) -> impl Iterator<Item = &BuildOption> {
    let mut names_a_file = false;
    options.iter().filter(move |option| {
        let is_file = std::mem::replace(&mut names_a_file, option.forces_a_header());
        !is_file && !names_a_file && !option.is_include_dir()
    })
}
