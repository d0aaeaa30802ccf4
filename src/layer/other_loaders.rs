//! A process with more than one loader.
//!
//! A loader takes its layers when it is first asked for platforms. One that is only ever handed
//! another's handles, as pyvkfft's is by PyOpenCL's wheel, is never asked, so its builds would go
//! around us. We ask it, whenever the app gets hold of something that it could hand over.

use std::collections::BTreeSet;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicPtr, AtomicU64, Ordering};
use std::sync::{Mutex, Once};

use opencl_sys::cl_function_types::clGetPlatformIDs_t;
use opencl_sys::cl_icd::cl_icd_dispatch;
use opencl_sys::*;

use super::new_context::Notify;
use super::table::Missing;
use super::{ENGINE, forwarding_loader, guarded, hand_over, loaded};
use crate::event::{self, Event, Kind};

/// A library that is larger than this is a driver and no loader, and is not read.
const LARGEST_LOADER: u64 = 4 << 20;

/// [`loaded::count`] at the last look.
static LOOKED_AT: AtomicU64 = AtomicU64::new(0);
/// Every loader that a look has found.
static SEEN: Mutex<BTreeSet<PathBuf>> = Mutex::new(BTreeSet::new());

/// `table`, with a look for other loaders in the calls that give out contexts, queues and buffers.
pub(super) fn watch(mut table: cl_icd_dispatch) -> cl_icd_dispatch {
    use std::ffi::c_void;
    // Some of these calls are intercepted for other reasons too, so they go on to our own table.
    static OURS: AtomicPtr<cl_icd_dispatch> = AtomicPtr::new(std::ptr::null_mut());
    OURS.store(Box::leak(Box::new(table)), Ordering::Release);
    guarded(|| keep_loaded(&table));
    macro_rules! look_in {
        ($($function:ident($($argument:ident: $type:ty),*) -> $result:ty;)*) => {$({
            unsafe extern "C" fn looking($($argument: $type),*) -> $result {
                guarded(look);
                // SAFETY: the table is never freed, and these are the app's own arguments.
                unsafe {
                    let ours = (*OURS.load(Ordering::Acquire)).$function;
                    ours.map_or(Missing::MISSING, |ours| ours($($argument),*))
                }
            }
            table.$function = table.$function.and(Some(looking));
        })*};
    }
    look_in! {
        clCreateContext(
            properties: *const cl_context_properties, count: cl_uint, devices: *const cl_device_id,
            notify: Notify, data: *mut c_void, status: *mut cl_int) -> cl_context;
        clCreateContextFromType(
            properties: *const cl_context_properties, kind: cl_device_type,
            notify: Notify, data: *mut c_void, status: *mut cl_int) -> cl_context;
        clGetCommandQueueInfo(
            queue: cl_command_queue, name: cl_uint,
            size: usize, value: *mut c_void, size_out: *mut usize) -> cl_int;
        clCreateBuffer(
            context: cl_context, flags: cl_mem_flags, size: usize, host: *mut c_void,
            status: *mut cl_int) -> cl_mem;
    }
    table
}

/// Our threads call through `table`, also after the app has closed its loader. The table may be
/// another layer's, so the loader is found by its name too.
fn keep_loaded(table: &cl_icd_dispatch) -> Option<()> {
    let held = loaders().into_iter().filter_map(|path| loaded::hold(&path));
    held.for_each(std::mem::forget);
    crate::host::keep_loaded(table.clGetProgramInfo? as _);
    Some(())
}

/// No lock is held while the dynamic linker is called: a library's initialiser may call us.
fn look() -> Option<()> {
    let count = loaded::count();
    if LOOKED_AT.load(Ordering::Acquire) == count {
        return None;
    }
    let loaders = loaders();
    if loaders.len() > 1 {
        loaders.iter().for_each(|path| _ = start_loader(path));
    }
    SEEN.try_lock().ok()?.extend(loaders);
    LOOKED_AT.store(count, Ordering::Release);
    static AT_EXIT: Once = Once::new();
    // SAFETY: this library is never unloaded.
    AT_EXIT.call_once(|| unsafe { _ = libc::atexit(report_late_loaders) });
    Some(())
}

/// The libraries that are named as loaders are, a wheel's renamed copy included, but for the one
/// that we forward to.
fn loaders() -> Vec<PathBuf> {
    let is_named_so = |path: &PathBuf| {
        let name = path.file_name().unwrap_or_default().as_bytes();
        name.starts_with(b"libOpenCL.so") || name.starts_with(b"libOpenCL-")
    };
    let (mut paths, ours) = (loaded::paths(), forwarding_loader::real_library());
    paths.retain(|path| {
        is_named_so(path) && !forwarding_loader::is_forwarder(path) && ours.as_ref() != Some(path)
    });
    paths
}

/// Loaders have no way to say what they support, but each holds the names of its variables.
pub(super) fn reads(loader: &Path, variable: &str) -> bool {
    let holds_name = |bytes: Vec<u8>| memchr::memmem::find(&bytes, variable.as_bytes()).is_some();
    (loader.metadata()).is_ok_and(|file| file.len() <= LARGEST_LOADER)
        && std::fs::read(loader).is_ok_and(holds_name)
}

fn start_loader(loader: &Path) -> Option<()> {
    if reads(loader, "OPENCL_LAYERS") {
        let library = loaded::hold(loader)?;
        // SAFETY: the function has this type, and is asked only for a count.
        unsafe {
            let list = (*library
                .get::<clGetPlatformIDs_t>(c"clGetPlatformIDs")
                .ok()?)?;
            list(0, std::ptr::null_mut(), &mut 0);
        }
    } else if reads(loader, "OCL_ICD_") {
        report(
            loader,
            "it has no layers, and the app brought it in by a path of its own",
        );
        // The app may pass that loader a program which it built through ours.
        hand_over::all(format!(
            "the app has a second loader, {}, which has no layers",
            loader.display()
        ));
    }
    Some(())
}

extern "C" fn report_late_loaders() {
    guarded(|| {
        let (loaders, seen) = (loaders(), SEEN.try_lock().ok()?);
        for loader in loaders.iter().filter(|&path| !seen.contains(path)) {
            report(
                loader,
                "it was loaded after the last context and buffer were made",
            );
        }
        Some(())
    });
}

fn report(loader: &Path, why: &str) {
    let loader = loader.display();
    let message = format!("any builds through a second loader, {loader}, are not cached: {why}");
    ENGINE.reporter.warn(&message, &message);
    event::write(None, Event::new(Kind::LoaderUnreached { why: message }));
}
