/* busy_host PLUGIN: loads `busy_plugin.c` while another thread is in the middle of a build of the
   same source. `busy_layer.c` holds that thread until the plugin's constructor has begun. */

#include "../layer/apps/common.h"
#include <dlfcn.h>
#include <pthread.h>
#include <semaphore.h>
#include <unistd.h>

static sem_t driver_has_built, constructor_has_begun;
static __thread int is_to_be_held;

/* Any earlier, PoCL would deadlock by itself: it asks the dynamic linker under a lock of its own. */
void host_after_drivers_build(void) {
  if (is_to_be_held)
    is_to_be_held = 0, sem_post(&driver_has_built), sem_wait(&constructor_has_begun);
}

/* The plugin calls these two, with the dynamic linker's lock held. */
cl_program host_build(void) { return sem_post(&constructor_has_begun), built(PROBE, "-DVALUE=7"); }
void host_release(cl_program program) { OK(clReleaseProgram(program)); }

static void *work(void *unused) { return is_to_be_held = 1, built(PROBE, "-DVALUE=7"); }

static void race(char **arguments) {
  pthread_t thread;
  void *own, *plugin;
  sem_init(&driver_has_built, 0, 0), sem_init(&constructor_has_begun, 0, 0);
  pthread_create(&thread, NULL, work, NULL);
  sem_wait(&driver_has_built);
  NEED(plugin = dlopen(arguments[0], RTLD_NOW));
  pthread_join(thread, &own);
  printf("%d %d\n", value_of(own), value_of(*(cl_program *)dlsym(plugin, "program")));
  dlclose(plugin);
}

int main(int argc, char **argv) {
  alarm(100);
  return play(&(struct scenario){"", race}, 1, (char *[]){"", "", argv[1]});
}
