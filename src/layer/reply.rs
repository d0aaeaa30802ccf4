//! Answering a `clGet…Info` call.

use std::ffi::c_void;

use opencl_sys::*;

/// Where an answer goes. Either pointer may be null.
#[derive(Clone, Copy)]
pub(super) struct Reply {
    size: usize,
    value: *mut c_void,
    size_out: *mut usize,
}

impl Reply {
    /// # Safety
    /// `value` is null or has room for `size` bytes, and `size_out` is null or writable.
    pub unsafe fn new(size: usize, value: *mut c_void, size_out: *mut usize) -> Self {
        Self {
            size,
            value,
            size_out,
        }
    }

    pub fn value<T: Copy>(self, value: T) -> cl_int {
        self.items(&[value])
    }

    /// `text` and a NUL.
    pub fn text(self, text: &[u8]) -> cl_int {
        self.items(&[text, b"\0"].concat())
    }

    pub fn items<T: Copy>(self, items: &[T]) -> cl_int {
        let size = size_of_val(items);
        self.fill(size, |value| {
            // SAFETY: `fill` has checked that there is room.
            unsafe { value.copy_from_nonoverlapping(items.as_ptr().cast(), size) }
        })
    }

    /// Copies each binary to the buffer that the app points to, skipping null pointers.
    ///
    /// # Safety
    /// The value is an array of pointers, each null or with room for its binary.
    pub unsafe fn binaries(self, binaries: &[&[u8]]) -> cl_int {
        self.fill(binaries.len() * size_of::<*mut u8>(), |value| {
            for (index, binary) in binaries.iter().enumerate() {
                // SAFETY: `fill` has checked the array's length, and the caller vouches for the rest.
                unsafe {
                    let buffer = value.cast::<*mut u8>().add(index).read_unaligned();
                    if !buffer.is_null() {
                        buffer.copy_from_nonoverlapping(binary.as_ptr(), binary.len());
                    }
                }
            }
        })
    }

    fn fill(self, needed: usize, write: impl FnOnce(*mut u8)) -> cl_int {
        if !self.value.is_null() {
            if self.size < needed {
                return CL_INVALID_VALUE;
            }
            write(self.value.cast());
        }
        if !self.size_out.is_null() {
            // SAFETY: `new` was promised that it is writable.
            unsafe { self.size_out.write_unaligned(needed) };
        }
        CL_SUCCESS
    }
}

/// The whole answer to a query, for which `ask` passes on its last three arguments.
pub(super) fn read<T: Clone + Default>(
    ask: impl Fn(usize, *mut c_void, *mut usize) -> cl_int,
) -> Option<Vec<T>> {
    let mut size = 0;
    (ask(0, std::ptr::null_mut(), &mut size) == CL_SUCCESS).then_some(())?;
    let mut items = vec![T::default(); size.div_ceil(size_of::<T>())];
    (ask(size, items.as_mut_ptr().cast(), std::ptr::null_mut()) == CL_SUCCESS).then_some(items)
}
