/* A loader without layers. Like the CUDA toolkit's, it takes the drivers of OCL_ICD_FILENAMES and
   then those of the vendor folder, each once. It has only the functions that opener.c calls. */

#define CL_TARGET_OPENCL_VERSION 300
#include <CL/cl_icd.h>
#include <dirent.h>
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define TABLE(object) (*(struct _cl_icd_dispatch **)(object))

static cl_platform_id platforms[8];
static cl_uint found;

static void add(const char *library) {
  void *(*address_of)(const char *) = dlsym(dlopen(library, RTLD_NOW), "clGetExtensionFunctionAddress");
  clIcdGetPlatformIDsKHR_fn list = address_of("clIcdGetPlatformIDsKHR");
  if (list(1, platforms + found, NULL) != CL_SUCCESS)
    return;
  cl_uint same = 0;
  while (platforms[same] != platforms[found])
    same++;
  found += same == found;
}

static void find_drivers(void) {
  const char *vendors = getenv("OCL_ICD_VENDORS");
  for (char *rest = strdup(getenv("OCL_ICD_FILENAMES")); rest;)
    add(strsep(&rest, ":"));
  DIR *folder = opendir(vendors);
  for (struct dirent *file; (file = readdir(folder));) {
    char text[4096];
    snprintf(text, sizeof text, "%s/%s", vendors, file->d_name);
    if (strstr(file->d_name, ".icd") && fscanf(fopen(text, "r"), "%4095s", text) == 1)
      add(text);
  }
}

cl_int clGetPlatformIDs(cl_uint room, cl_platform_id *out, cl_uint *count) {
  if (!found)
    find_drivers();
  memcpy(out, platforms, (room < found ? room : found) * sizeof *out);
  *count = found;
  return CL_SUCCESS;
}

cl_int clGetPlatformInfo(cl_platform_id id, cl_platform_info name, size_t size, void *value, size_t *out) {
  return TABLE(id)->clGetPlatformInfo(id, name, size, value, out);
}

cl_int clGetDeviceIDs(cl_platform_id id, cl_device_type type, cl_uint room, cl_device_id *out, cl_uint *count) {
  return TABLE(id)->clGetDeviceIDs(id, type, room, out, count);
}

cl_context clCreateContext(const cl_context_properties *properties, cl_uint count, const cl_device_id *devices,
                           void (*notify)(const char *, const void *, size_t, void *), void *data, cl_int *status) {
  return TABLE(devices[0])->clCreateContext(properties, count, devices, notify, data, status);
}

cl_program clCreateProgramWithSource(cl_context context, cl_uint count, const char **texts,
                                     const size_t *lengths, cl_int *status) {
  return TABLE(context)->clCreateProgramWithSource(context, count, texts, lengths, status);
}

cl_int clBuildProgram(cl_program program, cl_uint count, const cl_device_id *devices, const char *options,
                      void (*notify)(cl_program, void *), void *data) {
  return TABLE(program)->clBuildProgram(program, count, devices, options, notify, data);
}

cl_int clReleaseProgram(cl_program program) { return TABLE(program)->clReleaseProgram(program); }
cl_int clReleaseContext(cl_context context) { return TABLE(context)->clReleaseContext(context); }
