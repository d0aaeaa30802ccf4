/* Builds a program from the file and options that follow the scenario's name, launches it, and
   then lives and ends in one of the ways that apps do. */

#include "common.h"
#include <pthread.h>
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

static cl_program program;

static void build(char **arguments) {
  size_t size;
  program = built(read_file(arguments[0], &size), arguments[1]);
}

static void release(void) { OK(clReleaseProgram(program)); }

static void keeps(char **arguments) {
  build(arguments);
  SHOW(value_of(program));
}

static void releases(char **arguments) { keeps(arguments), release(); }
static void quits(char **arguments) { keeps(arguments), _exit(0); }
static void crashes(char **arguments) { keeps(arguments), raise(SIGKILL); }

/* As CLBlast does: binaries before any launch, and the program last of all. */
static void lingers(char **arguments) {
  size_t size;
  build(arguments);
  OK(clGetProgramInfo(program, CL_PROGRAM_BINARY_SIZES, sizeof size, &size, NULL));
  atexit(release);
  SHOW(value_of(program));
  OK(clReleaseContext(context));
}

static void hurries(char **arguments) {
  build(arguments);
  cl_kernel kernel = probe_of(program);
  struct launch launch = enqueue(kernel, devices[0]);
  OK(clReleaseKernel(kernel));
  release();
  SHOW(collect(launch));
}

static void forks(char **arguments) {
  int status;
  keeps(arguments);
  if (fork() == 0)
    release(), _exit(0);
  NEED(wait(&status) > 0 && status == 0);
  SHOW(value_of(program));
}

/* Runs the shell command that follows, once OpenCL is in use. */
static void spawns(char **arguments) {
  keeps(arguments);
  NEED(system(arguments[2]) == 0);
}

static pthread_barrier_t barrier;
static pthread_mutex_t launching = PTHREAD_MUTEX_INITIALIZER;

static void *work(void *number) {
  char options[32];
  int value = (size_t)number % 2;
  snprintf(options, sizeof options, "-DVALUE=%d", value);
  cl_program own = NULL;
  pthread_barrier_wait(&barrier);
  own = built(PROBE, options);
  for (int i = 0; i < 200; i++) {
    cl_program owner, asked = i % 2 ? own : program;
    cl_kernel kernel = probe_of(asked);
    OK(clGetKernelInfo(kernel, CL_KERNEL_PROGRAM, sizeof owner, &owner, NULL));
    NEED(owner == asked);
    OK(clReleaseKernel(kernel));
  }
  /* Rusticl 22 cannot launch from several threads at once. */
  pthread_barrier_wait(&barrier);
  pthread_mutex_lock(&launching);
  NEED(value_of(own) == value);
  OK(clReleaseProgram(own));
  pthread_mutex_unlock(&launching);
  return NULL;
}

static void threads(char **arguments) {
  pthread_t all[8];
  cl_uint references;
  build(arguments);
  pthread_barrier_init(&barrier, NULL, COUNT(all));
  for (size_t i = 0; i < COUNT(all); i++)
    pthread_create(all + i, NULL, work, (void *)i);
  for (size_t i = 0; i < COUNT(all); i++)
    pthread_join(all[i], NULL);
  OK(clGetProgramInfo(program, CL_PROGRAM_REFERENCE_COUNT, sizeof references, &references, NULL));
  SHOW(references);
  SHOW(value_of(program));
}

int main(int argc, char **argv) {
  const struct scenario all[] = {{"keeps", keeps},     {"releases", releases}, {"quits", quits},
                                 {"crashes", crashes}, {"lingers", lingers},   {"hurries", hurries},
                                 {"forks", forks},     {"spawns", spawns},     {"threads", threads}};
  return play(all, COUNT(all), argv);
}
