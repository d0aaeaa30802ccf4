/* A loader layer that makes the driver call itself release $DRIVER_RELEASE, as an upgrade would,
   and its platform $PLATFORM_NAME, if that is set. */

#define CL_TARGET_OPENCL_VERSION 300
#include <CL/cl_layer.h>
#include <stdlib.h>
#include <string.h>

static struct _cl_icd_dispatch ours, next;

static cl_int answer(const void *bytes, size_t length, size_t room, void *value, size_t *size) {
  if (value && room < length)
    return CL_INVALID_VALUE;
  if (value)
    memcpy(value, bytes, length);
  if (size)
    *size = length;
  return CL_SUCCESS;
}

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

cl_int clGetLayerInfo(cl_layer_info name, size_t room, void *value, size_t *size) {
  cl_layer_api_version version = CL_LAYER_API_VERSION_100;
  if (name != CL_LAYER_API_VERSION)
    return CL_INVALID_VALUE;
  return answer(&version, sizeof version, room, value, size);
}

cl_int clInitLayer(cl_uint count, const struct _cl_icd_dispatch *target, cl_uint *our_count,
                   const struct _cl_icd_dispatch **table) {
  cl_uint known = sizeof next / sizeof(void *);
  *our_count = count < known ? count : known;
  memcpy(&next, target, *our_count * sizeof(void *));
  ours = next;
  ours.clGetDeviceInfo = device_info;
  ours.clGetPlatformInfo = platform_info;
  *table = &ours;
  return CL_SUCCESS;
}
