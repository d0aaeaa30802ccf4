//! The layer on Windows, where a process has one loader, which takes layers.

use opencl_sys::cl_icd::cl_icd_dispatch;

pub(super) fn note_start() {
    // This call also pins our DLL, which a loader would unload when the app closes it.
    crate::host::can_work_at_exit();
}

pub(super) fn watch_loaders(table: cl_icd_dispatch) -> cl_icd_dispatch {
    // Our threads call through this table, also after the app has freed its loader.
    if let Some(function) = table.clGetProgramInfo {
        crate::host::keep_loaded(function as _);
    }
    table
}
