/* Linked into a one-device, one-thread app, this gives it the usual hand-made cache: the binary
   from straight after each build is saved in the folder PLAIN_BINARIES, and loaded next time. */

#define _GNU_SOURCE
#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>

#define REAL(function) ((__typeof__(&function))dlsym(RTLD_NEXT, #function))

static char path[4096];
static int programs, is_loaded;

cl_program clCreateProgramWithSource(cl_context context, cl_uint count, const char **texts, const size_t *lengths,
                                     cl_int *status) {
  snprintf(path, sizeof path, "%s/%d.bin", getenv("PLAIN_BINARIES"), programs++);
  FILE *file = fopen(path, "rb");
  if (!(is_loaded = file != NULL))
    return REAL(clCreateProgramWithSource)(context, count, texts, lengths, status);
  fseek(file, 0, SEEK_END);
  size_t size = ftell(file);
  unsigned char *binary = malloc(size);
  rewind(file);
  if (fread(binary, 1, size, file) != size)
    perror(path), exit(1);
  fclose(file);
  cl_device_id device;
  clGetContextInfo(context, CL_CONTEXT_DEVICES, sizeof device, &device, NULL);
  cl_program program =
      clCreateProgramWithBinary(context, 1, &device, &size, (const unsigned char **)&binary, NULL, status);
  free(binary);
  return program;
}

cl_int clBuildProgram(cl_program program, cl_uint count, const cl_device_id *devices, const char *options,
                      void(CL_CALLBACK *notify)(cl_program, void *), void *data) {
  cl_int status = REAL(clBuildProgram)(program, count, devices, options, notify, data);
  if (status != CL_SUCCESS || is_loaded)
    return status;
  size_t size;
  clGetProgramInfo(program, CL_PROGRAM_BINARY_SIZES, sizeof size, &size, NULL);
  unsigned char *binary = malloc(size);
  clGetProgramInfo(program, CL_PROGRAM_BINARIES, sizeof binary, &binary, NULL);
  FILE *file = fopen(path, "wb");
  if (!file || fwrite(binary, 1, size, file) != size || fclose(file))
    perror(path), exit(1);
  free(binary);
  return status;
}
