/* A loader layer that plays a compiler in trouble, where a real one cannot be made to.
 * With -DHANG a build never returns, and with -DHANG_LATE or -DCRASH_LATE only making a shape fails.
 * A process that hangs first appends its id to the file $HUNG. */

#include "../support/layer.h"

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static cl_int build(cl_program program, cl_uint count, const cl_device_id *devices,
                    const char *options, void (*notify)(cl_program, void *), void *data) {
  const int is_finishing = getenv("POCL_BINARY_SPECIALIZE_WG") != NULL;
#ifdef SIGKILL
  if (is_finishing && strstr(options, "-DCRASH_LATE"))
    raise(SIGKILL);
#endif
  if (strstr(options, "-DHANG") && (is_finishing || !strstr(options, "_LATE"))) {
    FILE *hung = fopen(getenv("HUNG"), "a");
    fprintf(hung, "%d\n", getpid());
    fclose(hung);
    /* Not for ever, so that a test that fails leaves nothing behind. */
    for (int seconds = 0; seconds < 120; seconds++)
      sleep(1);
    _exit(1);
  }
  return next.clBuildProgram(program, count, devices, options, notify, data);
}

static void intercept(struct _cl_icd_dispatch *ours) {
  ours->clBuildProgram = build;
}
