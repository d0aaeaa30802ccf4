/* A loader layer that makes PoCL seem to be of a release whose cache nobody has seen. With
 * FUTURE_POCL_FORGETS set, it also compiles at every launch, whatever its cache holds. */

#include "../support/layer.h"

#include <stdlib.h>
#include <string.h>

static cl_int platform_info(cl_platform_id platform, cl_platform_info name, size_t size,
                            void *value, size_t *size_out) {
  cl_int status = next.clGetPlatformInfo(platform, name, size, value, size_out);
  char *release = !status && value && name == CL_PLATFORM_VERSION ? strstr(value, "PoCL ") : NULL;
  if (release)
    release[strlen("PoCL ")] = '9';
  return status;
}

static cl_kernel forgetful_kernel(cl_program program, const char *name, cl_int *status) {
  if (system("find \"$POCL_CACHE_DIR\" -name '*.so' -not -path '*/0-0-0/*' -delete"))
    abort();
  return next.clCreateKernel(program, name, status);
}

static void intercept(struct _cl_icd_dispatch *ours) {
  if (getenv("FUTURE_POCL_FORGETS"))
    ours->clCreateKernel = forgetful_kernel;
  ours->clGetPlatformInfo = platform_info;
}
