//! The release of Android.

/// Drivers come with the vendor's image, whose libraries an app may not be allowed to read.
pub(super) fn read() -> String {
    let property = |name: &std::ffi::CStr| {
        let mut value = [0_u8; libc::PROP_VALUE_MAX as usize];
        // SAFETY: the name ends in NUL, and no value is longer than the buffer.
        unsafe { libc::__system_property_get(name.as_ptr(), value.as_mut_ptr().cast()) };
        let text = std::ffi::CStr::from_bytes_until_nul(&value).unwrap_or_default();
        text.to_string_lossy().into_owned()
    };
    // The incremental numbers are there for a fingerprint too long for this call.
    let names = [
        c"ro.vendor.build.fingerprint",
        c"ro.vendor.build.version.incremental",
        c"ro.build.fingerprint",
        c"ro.build.version.incremental",
    ];
    names.map(property).join(" ")
}
