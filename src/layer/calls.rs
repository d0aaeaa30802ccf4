//! The calls that the cache intercepts. The layer's table and the forwarding loader's exports are
//! both made from this one list.

/// Gives the list to the macro `$with`, as lines of `ours = function(arguments) -> result;`.
#[doc(hidden)]
#[macro_export]
macro_rules! intercepted_calls {
    ($with:path) => {
        $with! {
            programs::from_source = clCreateProgramWithSource(
                context: cl_context, count: cl_uint, texts: *mut *const c_char,
                lengths: *const usize, status: *mut cl_int) -> cl_program;
            programs::from_il = clCreateProgramWithIL(
                context: cl_context, module: *const c_void, length: usize, status: *mut cl_int)
                -> cl_program;
            own_binaries::create = clCreateProgramWithBinary(
                context: cl_context, count: cl_uint, devices: *const cl_device_id,
                lengths: *const usize, binaries: *mut *const u8, statuses: *mut cl_int,
                status: *mut cl_int) -> cl_program;
            programs::specialize = clSetProgramSpecializationConstant(
                program: cl_program, id: cl_uint, size: usize, value: *const c_void) -> cl_int;
            programs::retain = clRetainProgram(program: cl_program) -> cl_int;
            programs::release = clReleaseProgram(program: cl_program) -> cl_int;
            build::build = clBuildProgram(
                program: cl_program, count: cl_uint, devices: *const cl_device_id,
                options: *const c_char, callback: Callback, data: *mut c_void) -> cl_int;
            build::compile = clCompileProgram(
                program: cl_program, count: cl_uint, devices: *const cl_device_id,
                options: *const c_char, header_count: cl_uint, headers: *const cl_program,
                names: *mut *const c_char, callback: Callback, data: *mut c_void) -> cl_int;
            link::link = clLinkProgram(
                context: cl_context, count: cl_uint, devices: *const cl_device_id,
                options: *const c_char, part_count: cl_uint, parts: *const cl_program,
                callback: Callback, data: *mut c_void, status: *mut cl_int) -> cl_program;
            program_info::program_info = clGetProgramInfo(
                program: cl_program, name: cl_uint,
                size: usize, value: *mut c_void, size_out: *mut usize) -> cl_int;
            program_info::build_info = clGetProgramBuildInfo(
                program: cl_program, device: cl_device_id, name: cl_uint,
                size: usize, value: *mut c_void, size_out: *mut usize) -> cl_int;
            kernels::create = clCreateKernel(
                program: cl_program, name: *const c_char, status: *mut cl_int) -> cl_kernel;
            kernels::create_all = clCreateKernelsInProgram(
                program: cl_program, room: cl_uint, kernels: *mut cl_kernel, count: *mut cl_uint)
                -> cl_int;
            kernels::clone = clCloneKernel(kernel: cl_kernel, status: *mut cl_int) -> cl_kernel;
            kernels::retain = clRetainKernel(kernel: cl_kernel) -> cl_int;
            kernels::release = clReleaseKernel(kernel: cl_kernel) -> cl_int;
            kernel_info::kernel_info = clGetKernelInfo(
                kernel: cl_kernel, name: cl_uint,
                size: usize, value: *mut c_void, size_out: *mut usize) -> cl_int;
            kernel_info::work_group_info = clGetKernelWorkGroupInfo(
                kernel: cl_kernel, device: cl_device_id, name: cl_uint,
                size: usize, value: *mut c_void, size_out: *mut usize) -> cl_int;
            kernel_info::argument_info = clGetKernelArgInfo(
                kernel: cl_kernel, index: cl_uint, name: cl_uint,
                size: usize, value: *mut c_void, size_out: *mut usize) -> cl_int;
            allocations::buffer = clCreateBuffer(
                context: cl_context, flags: cl_mem_flags, size: usize, host: *mut c_void,
                status: *mut cl_int) -> cl_mem;
            allocations::buffer_with_properties = clCreateBufferWithProperties(
                context: cl_context, properties: *const cl_mem_properties, flags: cl_mem_flags,
                size: usize, host: *mut c_void, status: *mut cl_int) -> cl_mem;
            allocations::image = clCreateImage(
                context: cl_context, flags: cl_mem_flags, format: *const cl_image_format,
                image: *const cl_image_desc, host: *mut c_void, status: *mut cl_int) -> cl_mem;
            allocations::image_with_properties = clCreateImageWithProperties(
                context: cl_context, properties: *const cl_mem_properties, flags: cl_mem_flags,
                format: *const cl_image_format, image: *const cl_image_desc, host: *mut c_void,
                status: *mut cl_int) -> cl_mem;
            allocations::image_2d = clCreateImage2D(
                context: cl_context, flags: cl_mem_flags, format: *const cl_image_format,
                width: usize, height: usize, row_pitch: usize, host: *mut c_void,
                status: *mut cl_int) -> cl_mem;
            allocations::image_3d = clCreateImage3D(
                context: cl_context, flags: cl_mem_flags, format: *const cl_image_format,
                width: usize, height: usize, depth: usize, row_pitch: usize, slice_pitch: usize,
                host: *mut c_void, status: *mut cl_int) -> cl_mem;
            allocations::shared_memory = clSVMAlloc(
                context: cl_context, flags: cl_svm_mem_flags, size: usize, alignment: cl_uint)
                -> *mut c_void;
            extensions::look_up = clGetExtensionFunctionAddress(name: *const c_char) -> *mut c_void;
            extensions::look_up_for_platform = clGetExtensionFunctionAddressForPlatform(
                platform: cl_platform_id, name: *const c_char) -> *mut c_void;
            new_context::for_devices = clCreateContext(
                properties: *const cl_context_properties, count: cl_uint,
                devices: *const cl_device_id,
                notify: Option<unsafe extern "C" fn(*const c_char, *const c_void, usize, *mut c_void)>,
                data: *mut c_void, status: *mut cl_int) -> cl_context;
            new_context::for_type = clCreateContextFromType(
                properties: *const cl_context_properties, kind: cl_device_type,
                notify: Option<unsafe extern "C" fn(*const c_char, *const c_void, usize, *mut c_void)>,
                data: *mut c_void, status: *mut cl_int) -> cl_context;
            context::context_info = clGetContextInfo(
                context: cl_context, name: cl_uint,
                size: usize, value: *mut c_void, size_out: *mut usize) -> cl_int;
        }
    };
}
