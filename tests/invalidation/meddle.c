/* A loader layer that runs $MEDDLE_BEFORE and $MEDDLE_AFTER around build number $MEDDLE_IN. */

#include "../support/layer.h"

#include <stdlib.h>
#include <string.h>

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

static void intercept(struct _cl_icd_dispatch *ours) {
  ours->clBuildProgram = build;
}
