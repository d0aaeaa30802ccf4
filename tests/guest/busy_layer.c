/* Tells `busy_host.c` when the driver has finished a build. */

#include "../support/layer.h"

/* A worker has this layer too, and no such function. */
__attribute__((weak)) void host_after_drivers_build(void);

static cl_int build(cl_program program, cl_uint count, const cl_device_id *devices, const char *options,
                    void (*notify)(cl_program, void *), void *data) {
  cl_int status = next.clBuildProgram(program, count, devices, options, notify, data);
  if (host_after_drivers_build)
    host_after_drivers_build();
  return status;
}

static void intercept(struct _cl_icd_dispatch *ours) { ours->clBuildProgram = build; }
