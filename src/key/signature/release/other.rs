//! The release of Windows, macOS and the rest.

pub(super) fn read() -> String {
    os_info::get().version().to_string()
}
