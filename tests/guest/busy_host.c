/* busy_host PLUGIN ROUNDS: loads and closes `busy_plugin.c` while another thread builds
   and launches. In each round both want the same new source, and the plugin comes a little later. */

#include "../layer/apps/common.h"
#include <dlfcn.h>
#include <pthread.h>
#include <unistd.h>

static char options[32];

/* The plugin calls these two, with the dynamic linker's lock held. */
cl_program host_build(void) { return built(PROBE, options); }
void host_release(cl_program program) { OK(clReleaseProgram(program)); }

static void *work(void *value) {
  cl_program program = host_build();
  NEED(value_of(program) == (size_t)value);
  return host_release(program), NULL;
}

static void rounds(char **arguments) {
  /* A driver loads more libraries at its first build and launch, which is a deadlock of its own. */
  strcpy(options, "-DVALUE=0"), work(0);
  for (size_t round = 1; round <= atoi(arguments[1]); round++) {
    pthread_t thread;
    snprintf(options, sizeof options, "-DVALUE=%zu", round);
    pthread_create(&thread, NULL, work, (void *)round);
    usleep(2000 << round % 8);
    void *plugin = dlopen(arguments[0], RTLD_NOW);
    NEED(plugin && value_of(*(cl_program *)dlsym(plugin, "program")) == round);
    dlclose(plugin);
    pthread_join(thread, NULL);
  }
  puts("done");
}

int main(int argc, char **argv) {
  alarm(100);
  return play(&(struct scenario){"", rounds}, 1, (char *[]){"", "", argv[1], argv[2]});
}
