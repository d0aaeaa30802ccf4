/* Builds as it is loaded and releases as it is closed, through `busy_host.c`. */

void *host_build(void), host_release(void *), *program;

__attribute__((constructor)) static void loaded(void) { program = host_build(); }
__attribute__((destructor)) static void closed(void) { host_release(program); }
