/* A loader layer that appends the text of the file `appended` to the options of every build. With
 * $APPENDING_IS_OFF it takes part only in launches. */

#define CHANGES_PROGRAMS
#include "../support/layer.h"

#include <stdio.h>
#include <stdlib.h>

static cl_int build(cl_program program, cl_uint count, const cl_device_id *devices,
                    const char *options, void (*notify)(cl_program, void *), void *data) {
  char all[4096];
  int length = snprintf(all, sizeof all / 2, "%s ", options ? options : "");
  FILE *file = fopen("appended", "r");
  if (!file || !fgets(all + length, sizeof all / 2, file))
    abort();
  fclose(file);
  return next.clBuildProgram(program, count, devices, all, notify, data);
}

static cl_int flush(cl_command_queue queue) { return next.clFlush(queue); }

static void intercept(struct _cl_icd_dispatch *ours) {
  ours->clFlush = flush;
  if (!getenv("APPENDING_IS_OFF"))
    ours->clBuildProgram = build;
}
