/* A loader layer that makes PoCL seem to be of a release whose cache nobody has seen. */

#include "../support/layer.h"

#include <string.h>

static cl_int platform_info(cl_platform_id platform, cl_platform_info name, size_t size,
                            void *value, size_t *size_out) {
  cl_int status = next.clGetPlatformInfo(platform, name, size, value, size_out);
  char *release = !status && value && name == CL_PLATFORM_VERSION ? strstr(value, "PoCL ") : NULL;
  if (release)
    release[strlen("PoCL ")] = '9';
  return status;
}

static void intercept(struct _cl_icd_dispatch *ours) {
  ours->clGetPlatformInfo = platform_info;
}
