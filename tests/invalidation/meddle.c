/* A loader layer that runs $MEDDLE_BEFORE and $MEDDLE_AFTER around build number $MEDDLE_IN. */

#define CL_TARGET_OPENCL_VERSION 300
#include <CL/cl_layer.h>
#include <stdlib.h>
#include <string.h>

static struct _cl_icd_dispatch ours, next;

static cl_int build(cl_program program, cl_uint count, const cl_device_id *devices,
                    const char *options, void (*notify)(cl_program, void *), void *data) {
  static int builds;
  int meddles = ++builds == atoi(getenv("MEDDLE_IN"));
  if (meddles && system(getenv("MEDDLE_BEFORE")))
    abort();
  cl_int status = next.clBuildProgram(program, count, devices, options, notify, data);
  if (meddles && system(getenv("MEDDLE_AFTER")))
    abort();
  return status;
}

cl_int clGetLayerInfo(cl_layer_info name, size_t size, void *value, size_t *size_out) {
  if (name != CL_LAYER_API_VERSION || size != sizeof(cl_layer_api_version))
    return CL_INVALID_VALUE;
  *(cl_layer_api_version *)value = CL_LAYER_API_VERSION_100;
  if (size_out)
    *size_out = size;
  return CL_SUCCESS;
}

cl_int clInitLayer(cl_uint count, const struct _cl_icd_dispatch *target, cl_uint *count_out,
                   const struct _cl_icd_dispatch **table_out) {
  const cl_uint known = sizeof next / sizeof(void *);
  *count_out = count < known ? count : known;
  memcpy(&next, target, *count_out * sizeof(void *));
  ours = next;
  ours.clBuildProgram = build;
  *table_out = &ours;
  return CL_SUCCESS;
}

cl_int clInitLayerWithProperties(cl_uint count, const struct _cl_icd_dispatch *target,
                                 cl_uint *count_out, const struct _cl_icd_dispatch **table_out,
                                 const void *properties) {
  (void)properties;
  return clInitLayer(count, target, count_out, table_out);
}
