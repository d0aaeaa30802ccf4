//! What a build, a compile and a link have in common: from the app's arguments to a hidden program.

use std::ffi::{CStr, c_char, c_void};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Instant;

use opencl_sys::*;

use super::failure::Failure;
use super::hidden::HiddenProgram;
use super::{ENGINE, table};
use crate::common::outcome::{Cause, Reason};
use crate::engine::{Request, Target, note_options_text, wake_driver};
use crate::opencl::{Api, Context, Device};
use crate::recipe::options::{self, SALT_MACRO};
use crate::recipe::{Input, Recipe, Step};

pub(super) type Callback = Option<unsafe extern "C" fn(cl_program, *mut c_void)>;

/// A call whose arguments are well formed. Any other goes to the driver, which refuses it.
pub(super) struct BuildCall<'a> {
    pub step: Step,
    /// An empty list means all the devices of the context.
    devices: &'a [cl_device_id],
    options: Option<&'a CStr>,
    pub started: Instant,
}

static HAS_MET_LIBRARY: AtomicBool = AtomicBool::new(false);

/// Whether the app is known to use the library as well.
pub(super) fn has_met_library() -> bool {
    HAS_MET_LIBRARY.load(Ordering::Relaxed)
}

/// An array that an app passed, or `None` if the count and the pointer contradict each other.
///
/// # Safety
/// `items` is null or has `count` items, which outlive `'a`.
pub(super) unsafe fn list<'a, T>(count: cl_uint, items: *const T) -> Option<&'a [T]> {
    match (count, items.is_null()) {
        (0, true) => Some(&[]),
        // SAFETY: the caller vouches for the array.
        (1.., false) => Some(unsafe { std::slice::from_raw_parts(items, count as usize) }),
        _ => None,
    }
}

/// # Safety
/// `text` is null or ends in a NUL, and outlives `'a`.
pub(super) unsafe fn text<'a>(text: *const c_char) -> Option<&'a CStr> {
    // SAFETY: the caller vouches for the string.
    (!text.is_null()).then(|| unsafe { CStr::from_ptr(text) })
}

/// Records that the cache cannot take `request`.
pub(super) fn decline<T>(request: &Request, why: &str) -> Option<T> {
    record_bypass(request, Reason::new(Cause::Unsettled, why));
    None
}

pub(super) fn record_bypass(request: &Request, reason: Reason) {
    ENGINE.record_bypass(request, reason);
}

impl<'a> BuildCall<'a> {
    /// # Safety
    /// The arguments are those of an OpenCL call that lasts for `'a`.
    pub unsafe fn new(
        step: Step,
        (count, devices): (cl_uint, *const cl_device_id),
        options: *const c_char,
        (callback, data): (Callback, *mut c_void),
    ) -> Option<Self> {
        // SAFETY: the caller vouches for both.
        let (devices, options) = unsafe { (list(count, devices)?, text(options)) };
        (callback.is_some() || data.is_null()).then(|| Self {
            step,
            devices,
            options,
            started: Instant::now(),
        })
    }

    /// Whether the call comes from the clstash library inside the app, as its salt shows.
    pub fn is_from_library(&self) -> bool {
        let options = self.options.unwrap_or_default().to_bytes();
        let salt = memchr::memmem::find(options, format!("-D{SALT_MACRO}=").as_bytes());
        HAS_MET_LIBRARY.fetch_or(salt.is_some(), Ordering::Relaxed);
        salt.is_some()
    }

    /// The engine's request for this call, or `None` if a device is not in the context.
    ///
    /// # Safety
    /// `context` is live.
    pub unsafe fn request(&self, context: cl_context, input: Input) -> Option<Request> {
        // SAFETY: the caller vouches for the handle, and the app got it through this table.
        let context = unsafe { Context::retain(Api::Table(table::next()), context) }.ok()?;
        let devices: Vec<_> = self.devices.iter().copied().map(Device::from_raw).collect();
        let chosen = (!devices.is_empty()).then_some(&devices[..]);
        let target = Target::new(Arc::new(context), chosen).ok()?;
        let text = self.options.unwrap_or_default().to_string_lossy();
        let mut recipe = Recipe::new(self.step, input, options::parse(&text));
        note_options_text(&mut recipe, &text, &target);
        Some(Request::new(recipe.guess_name(), recipe, target))
    }

    /// Records a call that went to the driver with no request having been made for it.
    ///
    /// # Safety
    /// `context` is live.
    pub unsafe fn record_bypass(
        &self,
        context: cl_context,
        name: &str,
        reason: Reason,
    ) -> Option<()> {
        // SAFETY: the caller vouches for the context.
        let mut request = unsafe { self.request(context, Input::Parts) }?;
        request.name = name.into();
        record_bypass(&request, reason);
        Some(())
    }

    /// Builds through the cache. With `None`, the driver is to make the call on the app's own
    /// program, so that status, log and callback are exactly the driver's.
    pub fn serve(&self, request: Request) -> Option<Result<Arc<HiddenProgram>, Failure>> {
        if self.options.is_some_and(|text| text.to_str().is_err()) {
            return decline(&request, "the options are not UTF-8");
        }
        // The driver's own cache serves only the app's very options.
        if let Some(why) = request.target.code().why_unsafe(&request.target) {
            record_bypass(&request, Reason::new(Cause::BrokenDriver, why));
            return None;
        }
        let _waking = wake_driver(&request.target.context);
        let (target, recipe) = (request.target.clone(), request.recipe.clone());
        match ENGINE.build(request, self.started) {
            Ok(build) => Some(Ok(HiddenProgram::new(build.built, self.options))),
            Err(error) => Failure::of(&error, target, recipe, self.options).map(Err),
        }
    }
}
