// An OpenCL layer that makes a real driver answer as one whose hardware is not here.
//
//   POSE_PLATFORM, POSE_DEVICE, POSE_EXTENSIONS   texts; the first is the vendor too
//   POSE_0x4250=N                                 a number for the device query of that code
//
// With POSE_DEVICE, the device is a GPU.

#include "../support/layer.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static cl_int device_info(cl_device_id device, cl_device_info what, size_t room, void *value,
                          size_t *size) {
    const char *text = what == CL_DEVICE_NAME         ? getenv("POSE_DEVICE")
                       : what == CL_DEVICE_EXTENSIONS ? getenv("POSE_EXTENSIONS")
                                                      : NULL;
    if (text) return answer(text, strlen(text) + 1, room, value, size);
    const cl_device_type gpu = CL_DEVICE_TYPE_GPU;
    if (what == CL_DEVICE_TYPE && getenv("POSE_DEVICE"))
        return answer(&gpu, sizeof gpu, room, value, size);
    char variable[32];
    snprintf(variable, sizeof variable, "POSE_%#x", what);
    if (!getenv(variable)) return next.clGetDeviceInfo(device, what, room, value, size);
    const cl_ulong wide = strtoull(getenv(variable), NULL, 0);
    if (what == CL_DEVICE_GLOBAL_MEM_SIZE) return answer(&wide, sizeof wide, room, value, size);
    const cl_uint number = wide;
    return answer(&number, sizeof number, room, value, size);
}

static cl_int platform_info(cl_platform_id platform, cl_platform_info what, size_t room,
                            void *value, size_t *size) {
    const char *text = getenv("POSE_PLATFORM");
    if (text && (what == CL_PLATFORM_NAME || what == CL_PLATFORM_VENDOR))
        return answer(text, strlen(text) + 1, room, value, size);
    return next.clGetPlatformInfo(platform, what, room, value, size);
}

static void intercept(struct _cl_icd_dispatch *ours) {
    ours->clGetDeviceInfo = device_info;
    ours->clGetPlatformInfo = platform_info;
}
