//! Names that a driver may define as macros before it reads the program.

use super::macros::Meanings;

/// Families from the OpenCL C specification, vendors' extensions and drivers' own headers.
#[rustfmt::skip]
const PREFIXES: &[&str] = &[
    "ATOMIC_", "CHAR_", "CLANG_", "CLC_", "CLK_", "CL_DEVICE_", "CL_VERSION_", "DBL_", "FLT_",
    "FP_", "HALF_", "HUGE_VAL", "IMG_RO_", "IMG_RW_", "IMG_WO_", "LLVM_", "MAX_KERNEL_", "M_",
    "POCL_", "SCHAR_", "SHRT_", "SPIR_ADDRESS_", "UCHAR_", "USHRT_", "as_", "async_work_group_",
    "atom_", "atomic_", "cl_APPLE_", "cl_amd_", "cl_arm_", "cl_clang_", "cl_exp_", "cl_ext_",
    "cl_img_", "cl_intel_", "cl_khr_", "cl_nv_", "cl_pocl_", "cl_qcom_", "cles_", "convert_",
    "get_enqueued_", "get_image_", "get_max_sub_", "get_num_sub_", "get_sub_group_", "half_",
    "intel_sub_group_", "native_", "read_image", "sub_group_", "vload", "vstore", "work_group_",
    "write_image",
];

/// Constants, and the built-in functions, which PoCL renames with macros.
#[rustfmt::skip]
const NAMES: &[&str] = &[
    "ALIGN4", "ALIGN8", "CL_API_ENTRY", "CL_COMPLETE", "CL_KHRONOS_VENDOR_ID_POCL", "CL_QUEUED",
    "CL_RUNNING", "CL_SUBMITTED", "CL_TARGET_OPENCL_VERSION", "INFINITY", "INTTYPE", "INT_MAX",
    "INT_MIN", "LONG_MAX", "LONG_MIN", "MAXFLOAT", "MAX_EXTENDED_ALIGNMENT", "MAX_WORK_DIM", "NAN",
    "NULL", "UINT_MAX", "ULONG_MAX", "abs", "abs_diff", "acos", "acosh", "acospi", "add_sat", "all",
    "any", "asin", "asinh", "asinpi", "atan", "atan2", "atan2pi", "atanh", "atanpi", "barrier",
    "bitselect", "cbrt", "ceil", "clamp", "clz", "copysign", "cos", "cosh", "cospi", "cross", "ctz",
    "degrees", "distance", "dot", "double", "erf", "erfc", "exp", "exp10", "exp2", "expm1", "fabs",
    "fast_distance", "fast_length", "fast_normalize", "fdim", "floor", "fma", "fmax", "fmax_common",
    "fmin", "fmin_common", "fmod", "fract", "frexp", "hadd", "hypot", "ilogb", "inline", "isequal",
    "isfinite", "isgreater", "isgreaterequal", "isinf", "isless", "islessequal", "islessgreater",
    "isnan", "isnormal", "isnotequal", "isordered", "isunordered", "kernel_exec", "ldexp", "length",
    "lgamma", "lgamma_r", "log", "log10", "log1p", "log2", "logb", "mad", "mad24", "mad_hi",
    "mad_sat", "max", "maxmag", "mem_fence", "min", "minmag", "mix", "modf", "mul24", "mul_hi",
    "nan", "nextafter", "normalize", "popcount", "pow", "pown", "powr", "prefetch", "printf",
    "radians", "read_mem_fence", "remainder", "remquo", "rhadd", "rint", "rootn", "rotate", "round",
    "rsqrt", "select", "shuffle", "shuffle2", "sign", "signbit", "sin", "sincos", "sinh", "sinpi",
    "size_t", "smoothstep", "sqrt", "step", "sub_sat", "tan", "tanh", "tanpi", "tgamma", "trunc",
    "uintptr_t", "upsample", "wait_group_events", "write_mem_fence",
];

/// Whether a name may have a meaning other than those that the program gives it.
pub(super) fn may_be(name: &[u8], own: Option<&Meanings>) -> bool {
    if own.is_some_and(|own| own.always_defined) {
        return false;
    }
    // Reserved names are popular all the same for helpers such as `_STR(x)`.
    let is_reserved = matches!(name, [b'_', b'_' | b'A'..=b'Z', ..]);
    let is_helper = |own: &Meanings| own.definitions.iter().all(|text| text.starts_with(b"("));
    (is_reserved && !own.is_some_and(is_helper))
        || PREFIXES
            .iter()
            .any(|prefix| name.starts_with(prefix.as_bytes()))
        || NAMES.iter().any(|known| name == known.as_bytes())
}
