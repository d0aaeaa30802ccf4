/* Loads a plugin, calls the functions that are named, closes it, and lives on for a second. */

#include <dlfcn.h>
#include <unistd.h>

int main(int argc, char **argv) {
  alarm(100);
  void *plugin = dlopen(argv[1], RTLD_NOW);
  for (int i = 2; i < argc; i++)
    ((void (*)(void))dlsym(plugin, argv[i]))();
  dlclose(plugin);
  return sleep(1);
}
