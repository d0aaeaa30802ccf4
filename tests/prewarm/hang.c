/* A loader layer that plays a compiler in trouble, where a real one cannot be made to.
 * With -DHANG a build never returns, and with -DHANG_LATE or -DCRASH_LATE only making a shape fails.
 * A process that hangs first appends its id to the file $HUNG. */

#include "../support/layer.h"

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static int hangs_late, crashes_late;

static void hang(void) {
  FILE *hung = fopen(getenv("HUNG"), "a");
  fprintf(hung, "%d\n", getpid());
  fclose(hung);
  /* Not for ever, so that a test that fails leaves nothing behind. */
  for (int seconds = 0; seconds < 400; seconds++)
    sleep(1);
  _exit(1);
}

static cl_int build(cl_program program, cl_uint count, const cl_device_id *devices,
                    const char *options, void (*notify)(cl_program, void *), void *data) {
  hangs_late = strstr(options, "-DHANG_LATE") != NULL;
  crashes_late = strstr(options, "-DCRASH_LATE") != NULL;
  if (strstr(options, "-DHANG") && !hangs_late)
    hang();
  return next.clBuildProgram(program, count, devices, options, notify, data);
}

/* PoCL makes the shapes in its variable when it is asked for a binary. */
static cl_int program_info(cl_program program, cl_program_info what, size_t size, void *value,
                           size_t *written) {
  if (what == CL_PROGRAM_BINARY_SIZES && getenv("POCL_BINARY_SPECIALIZE_WG")) {
#ifdef SIGKILL
    if (crashes_late)
      raise(SIGKILL);
#endif
    if (hangs_late)
      hang();
  }
  return next.clGetProgramInfo(program, what, size, value, written);
}

static void intercept(struct _cl_icd_dispatch *ours) {
  ours->clBuildProgram = build;
  ours->clGetProgramInfo = program_info;
}
