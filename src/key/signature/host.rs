//! The operating system's release, and the CPU's features.

#[cfg_attr(target_os = "linux", path = "release/linux.rs")]
#[cfg_attr(target_os = "android", path = "release/android.rs")]
#[cfg_attr(
    not(any(target_os = "linux", target_os = "android")),
    path = "release/other.rs"
)]
mod release;

use std::sync::LazyLock;

pub(super) fn release() -> &'static str {
    static RELEASE: LazyLock<String> = LazyLock::new(release::read);
    &RELEASE
}

/// A virtual machine can hide instructions and keep the CPU's name, and code that uses them
/// would crash there. The list is part of the format: adding to it changes keys.
pub(crate) fn cpu_features() -> String {
    #[allow(unused_macros)]
    macro_rules! present {
        ($detect:ident: $($feature:tt)*) => {
            &[$(($feature, std::arch::$detect!($feature))),*]
        };
    }
    #[cfg(any(target_arch = "x86", target_arch = "x86_64"))]
    let features = present!(is_x86_feature_detected:
        "sse3" "ssse3" "sse4.1" "sse4.2" "sse4a" "popcnt" "lzcnt" "movbe" "bmi1" "bmi2" "adx" "tbm"
        "f16c" "fma" "avx" "avx2" "avxvnni" "avxifma" "avxneconvert" "avxvnniint8" "gfni"
        "avx512f" "avx512cd" "avx512bw" "avx512dq" "avx512vl" "avx512ifma" "avx512vbmi"
        "avx512vbmi2" "avx512vnni" "avx512bitalg" "avx512vpopcntdq" "avx512bf16" "avx512fp16");
    #[cfg(target_arch = "aarch64")]
    let features = present!(is_aarch64_feature_detected:
        "neon" "fp16" "fhm" "bf16" "i8mm" "dotprod" "rdm" "lse" "rcpc" "rcpc2" "fcma" "frintts"
        "sha3" "sve" "sve2" "f32mm" "f64mm");
    #[cfg(not(any(target_arch = "x86", target_arch = "x86_64", target_arch = "aarch64")))]
    let features: &[(&str, bool)] = &[];
    let names: Vec<_> = features
        .iter()
        .filter(|(_, has)| *has)
        .map(|(name, _)| *name)
        .collect();
    names.join(" ")
}
