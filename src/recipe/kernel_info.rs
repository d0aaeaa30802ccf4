//! What a source build says of its kernels. Drivers forget some of it in a binary.

use serde::{Deserialize, Serialize};

/// A kernel's name, attributes and arguments: the same on a hit as on a miss.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct KernelInfo {
    /// The name of the kernel function.
    pub name: String,
    /// `CL_KERNEL_ATTRIBUTES`, such as `reqd_work_group_size(64,1,1)`.
    pub attributes: String,
    /// How many arguments it takes.
    pub argument_count: u32,
    /// The arguments, if the driver tells. Most need `-cl-kernel-arg-info` for that.
    pub arguments: Option<Vec<ArgumentInfo>>,
}

/// What `clGetKernelArgInfo` says of one argument.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ArgumentInfo {
    /// The argument's name.
    pub name: String,
    /// Its type, such as `float*`.
    pub type_name: String,
    /// One of the `CL_KERNEL_ARG_ADDRESS_` values.
    pub address_qualifier: u32,
    /// One of the `CL_KERNEL_ARG_ACCESS_` values.
    pub access_qualifier: u32,
    /// The `CL_KERNEL_ARG_TYPE_` bits.
    pub type_qualifier: u64,
}

/// A kernel's work-group info on one device. It follows from the generated code, so native
/// code that differs here is not what the source build ran.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) struct KernelLimits {
    pub kernel: String,
    pub work_group_size: usize,
    pub required_size: [usize; 3],
    pub preferred_multiple: usize,
    pub local_memory: u64,
    pub private_memory: u64,
}
