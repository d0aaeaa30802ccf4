/* A loader layer that makes the driver call itself release $DRIVER_RELEASE, as an upgrade would,
   and its platform $PLATFORM_NAME, if that is set. */

#include "../support/layer.h"

#include <stdlib.h>
#include <string.h>

static cl_int device_info(cl_device_id device, cl_device_info name, size_t room, void *value,
                          size_t *size) {
  const char *release = getenv("DRIVER_RELEASE");
  if (name == CL_DRIVER_VERSION)
    return answer(release, strlen(release) + 1, room, value, size);
  return next.clGetDeviceInfo(device, name, room, value, size);
}

static cl_int platform_info(cl_platform_id platform, cl_platform_info name, size_t room,
                            void *value, size_t *size) {
  const char *given = getenv("PLATFORM_NAME");
  if (given && (name == CL_PLATFORM_NAME || name == CL_PLATFORM_VENDOR))
    return answer(given, strlen(given) + 1, room, value, size);
  return next.clGetPlatformInfo(platform, name, room, value, size);
}

static void intercept(struct _cl_icd_dispatch *ours) {
  ours->clGetDeviceInfo = device_info;
  ours->clGetPlatformInfo = platform_info;
}
