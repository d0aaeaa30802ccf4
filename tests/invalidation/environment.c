/* An app that changes its environment while it builds. */

#define _GNU_SOURCE
#include "../layer/apps/common.h"

#include <dlfcn.h>
#include <pthread.h>
#include <unistd.h>

#define DEFAULT "#ifndef VALUE\n#define VALUE 0\n#endif\n"

/* Takes the place of the C library's, to tell of calls from clstash. */
char *getenv(const char *name) {
  Dl_info caller;
  if (dladdr(__builtin_return_address(0), &caller) && strstr(caller.dli_fname, "clstash_layer"))
    fprintf(stderr, "clstash called getenv(%s)\n", name);
  return secure_getenv(name);
}

/* Does each step in turn: NAME=value, -NAME, "other" or "probe". A value is written over the one
 * before, so only its bytes change. */
static void steps(char **step) {
  static char variable[256];
  for (; *step; step++)
    if (strchr(*step, '='))
      putenv(strcpy(variable, *step));
    else if (**step == '-')
      unsetenv(*step + 1);
    else if (!strcmp(*step, "other"))
      built("kernel void other(global int *out) { *out = 0; }", "");
    else
      printf("%d\n", value_of(built(DEFAULT PROBE, "")));
}

static void object(char **options) {
  cl_program part = from_source(DEFAULT PROBE);
  OK(clCompileProgram(part, 0, NULL, *options, 0, NULL, NULL, NULL, NULL));
  printf("%d\n", value_of(clLinkProgram(context, 0, NULL, NULL, 1, &part, NULL, NULL, NULL)));
}

static _Atomic int is_done;

/* The blocks in between keep the list from growing in place, and are written over the freed one. */
static void *add_variables(void *unused) {
  char name[32];
  for (int i = 0; !is_done; i++) {
    sprintf(name, "APP_%d", i % 300);
    i / 300 % 2 ? unsetenv(name) : setenv(name, "1", 1);
    size_t size = 8 * (i % 300 + 1);
    if (i < 3000)
      memset(malloc(size), 0x5a, size);
    usleep(20);
  }
  return unused;
}

/* The program stays alive, so the later builds never reach the driver and its own getenv. */
static void race(char **unused) {
  pthread_t thread;
  int value = value_of(built(DEFAULT PROBE, "-DVALUE=7"));
  pthread_create(&thread, NULL, add_variables, NULL);
  for (int i = 0; i < 400; i++)
    clReleaseProgram(built(DEFAULT PROBE, "-DVALUE=7"));
  is_done = 1;
  pthread_join(thread, NULL);
  printf("%d\n", value);
}

int main(int argc, char **argv) {
  const struct scenario all[] = {{"steps", steps}, {"object", object}, {"race", race}};
  return play(all, COUNT(all), argv);
}
