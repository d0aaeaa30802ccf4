// An OpenCL layer over a real driver. It logs the calls that matter to a cache, and adds the
// faults that real drivers do not show on demand.
//
//   FAKE_CALLS=FILE             append a line for each call
//   FAKE_BINARY=FILE            keep there the last binary that the driver was given
//   FAKE_FAIL="CALL CODE N"     the first N such calls fail with CODE
//   FAKE_GATE=FILE              a source build waits while FILE exists
//   FAKE_LOADED=wrong|crash     what reading a result does once a binary has been loaded

#include "../support/layer.h"

#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

// Logs a call, and returns the error that it is to fail with, if any.
static cl_int enter(const char *call) {
    static atomic_int failed;
    const char *calls = getenv("FAKE_CALLS"), *fail = getenv("FAKE_FAIL");
    FILE *log = calls ? fopen(calls, "a") : NULL;
    if (log) {
        fprintf(log, "%s\n", call);
        fclose(log);
    }
    char name[64];
    int code, times;
    if (fail && sscanf(fail, "%63s %d %d", name, &code, &times) == 3 && !strcmp(name, call) &&
        failed++ < times)
        return code;
    return CL_SUCCESS;
}

static int fails(const char *call, cl_int *status) {
    cl_int code = enter(call);
    if (code && status) *status = code;
    return code != CL_SUCCESS;
}

// The latest program that this thread made from binaries. Drivers differ on how to ask them.
static _Thread_local cl_program loaded;

static cl_program create_source(cl_context context, cl_uint count, const char **texts,
                                const size_t *lengths, cl_int *status) {
    if (fails("create-source", status)) return NULL;
    cl_program program = next.clCreateProgramWithSource(context, count, texts, lengths, status);
    if (program == loaded) loaded = NULL;
    return program;
}

static cl_program create_binary(cl_context context, cl_uint count, const cl_device_id *devices,
                                const size_t *lengths, const unsigned char **binaries,
                                cl_int *statuses, cl_int *status) {
    if (fails("create-binary", status)) return NULL;
    const char *copy = getenv("FAKE_BINARY");
    FILE *file = copy ? fopen(copy, "wb") : NULL;
    if (file) {
        fwrite(binaries[0], 1, lengths[0], file);
        fclose(file);
    }
    return loaded = next.clCreateProgramWithBinary(context, count, devices, lengths, binaries,
                                                   statuses, status);
}

static cl_int build(cl_program program, cl_uint count, const cl_device_id *devices,
                    const char *options, void (*notify)(cl_program, void *), void *data) {
    cl_int code = enter(program == loaded ? "build-binary" : "build-source");
    const char *gate = getenv("FAKE_GATE");
    while (gate && program != loaded && !access(gate, F_OK)) usleep(2000);
    return code ? code : next.clBuildProgram(program, count, devices, options, notify, data);
}

static cl_int program_info(cl_program program, cl_program_info what, size_t size, void *value,
                           size_t *written) {
    cl_int code = what == CL_PROGRAM_BINARY_SIZES ? enter("get-sizes")
                  : what == CL_PROGRAM_BINARIES   ? enter("get-binaries")
                                                  : CL_SUCCESS;
    return code ? code : next.clGetProgramInfo(program, what, size, value, written);
}

static cl_kernel create_kernel(cl_program program, const char *name, cl_int *status) {
    return fails("create-kernel", status) ? NULL : next.clCreateKernel(program, name, status);
}

static cl_int read_buffer(cl_command_queue queue, cl_mem buffer, cl_bool blocking, size_t offset,
                          size_t size, void *to, cl_uint waits, const cl_event *wait_for,
                          cl_event *event) {
    enter("result");
    const char *fault = loaded ? getenv("FAKE_LOADED") : NULL;
    if (fault && !strcmp(fault, "crash")) abort();
    cl_int code = next.clEnqueueReadBuffer(queue, buffer, blocking, offset, size, to, waits,
                                           wait_for, event);
    if (fault) *(char *)to ^= 1;
    return code;
}

static void intercept(struct _cl_icd_dispatch *ours) {
    ours->clCreateProgramWithSource = create_source;
    ours->clCreateProgramWithBinary = create_binary;
    ours->clBuildProgram = build;
    ours->clGetProgramInfo = program_info;
    ours->clCreateKernel = create_kernel;
    ours->clEnqueueReadBuffer = read_buffer;
}
