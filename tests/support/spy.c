/* A loader layer that appends the name of each program call to the file $SPY_LOG. */

#include "layer.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static void note(const char *call, const char *detail) {
  FILE *log = fopen(getenv("SPY_LOG"), "a");
  if (log) {
    fprintf(log, "%s %s\n", call, detail ? detail : "");
    fclose(log);
  }
}

static cl_program from_source(cl_context context, cl_uint count, const char **texts,
                              const size_t *lengths, cl_int *status) {
  note("clCreateProgramWithSource", NULL);
  return next.clCreateProgramWithSource(context, count, texts, lengths, status);
}

static cl_program from_il(cl_context context, const void *il, size_t length, cl_int *status) {
  note("clCreateProgramWithIL", NULL);
  return next.clCreateProgramWithIL(context, il, length, status);
}

static cl_program from_binary(cl_context context, cl_uint count, const cl_device_id *devices,
                              const size_t *lengths, const unsigned char **binaries,
                              cl_int *statuses, cl_int *status) {
  note("clCreateProgramWithBinary", NULL);
  return next.clCreateProgramWithBinary(context, count, devices, lengths, binaries, statuses,
                                        status);
}

static cl_int build(cl_program program, cl_uint count, const cl_device_id *devices,
                    const char *options, void (*notify)(cl_program, void *), void *data) {
  note("clBuildProgram", options);
  return next.clBuildProgram(program, count, devices, options, notify, data);
}

static cl_program link_parts(cl_context context, cl_uint count, const cl_device_id *devices,
                             const char *options, cl_uint part_count, const cl_program *parts,
                             void (*notify)(cl_program, void *), void *data, cl_int *status) {
  note("clLinkProgram", options);
  return next.clLinkProgram(context, count, devices, options, part_count, parts, notify, data,
                            status);
}

static cl_int program_info(cl_program program, cl_program_info name, size_t size, void *value,
                           size_t *size_out) {
  if (value && (name == CL_PROGRAM_BINARIES || name == CL_PROGRAM_BINARY_SIZES))
    note(name == CL_PROGRAM_BINARIES ? "CL_PROGRAM_BINARIES" : "CL_PROGRAM_BINARY_SIZES", NULL);
  return next.clGetProgramInfo(program, name, size, value, size_out);
}

static void intercept(struct _cl_icd_dispatch *ours) {
  ours->clCreateProgramWithSource = from_source;
  ours->clCreateProgramWithIL = from_il;
  ours->clCreateProgramWithBinary = from_binary;
  ours->clBuildProgram = build;
  ours->clLinkProgram = link_parts;
  ours->clGetProgramInfo = program_info;
}
