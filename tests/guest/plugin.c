/* Builds as it is loaded and releases as it is closed, as a C++ plugin with a static program does.
   The dynamic linker's lock is held during both. Its host does not link OpenCL. */

#include "../layer/apps/common.h"

static cl_program program;

static void build(char **arguments) { program = built(PROBE, "-DVALUE=7"); }

__attribute__((constructor)) static void loaded(void) {
  play(&(struct scenario){"build", build}, 1, (char *[]){NULL, "build"});
  if (getenv("GIVES_UP"))
    exit(7 + status_of(program));
}

void use(void) { SHOW(value_of(program)); }

/* The kernel keeps the program in use, so clstash goes on asking about it. */
void leak_a_kernel(void) { probe_of(program); }

__attribute__((destructor)) static void closed(void) { OK(clReleaseProgram(program)); }
