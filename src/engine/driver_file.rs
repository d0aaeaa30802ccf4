//! Where a driver's library lies. A loader shows only some of a machine's drivers: one in a conda
//! environment, for example, is seen only from there.

use std::path::Path;

use crate::common::digest::Key;
use crate::driver::Target;
use crate::entry::DriverFile;
use crate::opencl::Platform;
use crate::store::folder::platform::host_identity;

/// The library of `target`'s driver, as its entries remember it.
pub(crate) fn of(target: &Target) -> Option<DriverFile> {
    of_platform(target.platform, &target.platform_identity.extensions)
}

pub(crate) fn of_platform(platform: Platform, extensions: &str) -> Option<DriverFile> {
    let is_icd = extensions.contains("cl_khr_icd");
    let libraries = crate::opencl::compiler_libraries(platform, is_icd, &[]);
    let path = std::path::absolute(&libraries.first()?.path).ok()?;
    Some(DriverFile {
        size: path.metadata().ok()?.len(),
        path: path.into_os_string().into_string().ok()?,
        host: this_host(),
    })
}

/// Whether its path means here what it meant to the process that stored it.
pub(crate) fn is_from_this_host(file: &DriverFile) -> bool {
    file.host == this_host()
}

/// A container may have its host's name, but has another root folder.
fn this_host() -> String {
    let created = Path::new("/").metadata().and_then(|root| root.created());
    let identity = format!("{} {:?}", host_identity(), created.ok());
    format!("{:.16}", Key::of(identity))
}
