/* Opens the loader by the name that it is given, as hashcat does, lists the platforms, builds a
   program on the one whose index follows, and closes the loader. Then it does all that again. */

#include "common.h"
#include <dlfcn.h>

#define CALL(function) ((__typeof__(&function))dlsym(loader, #function))

static void visit(const char *name, int index) {
  void *loader = dlopen(name, RTLD_NOW);
  cl_platform_id platforms[8];
  cl_uint count;
  NEED(loader);
  OK(CALL(clGetPlatformIDs)(COUNT(platforms), platforms, &count));
  for (cl_uint i = 0; i < count; i++) {
    char text[256];
    OK(CALL(clGetPlatformInfo)(platforms[i], CL_PLATFORM_NAME, sizeof text, text, NULL));
    puts(text);
  }
  OK(CALL(clGetDeviceIDs)(platforms[index], CL_DEVICE_TYPE_ALL, 1, devices, NULL));
  NEED(context = CALL(clCreateContext)(NULL, 1, devices, NULL, NULL, NULL));
  cl_program program = CALL(clCreateProgramWithSource)(context, 1, &(const char *){PROBE}, NULL, NULL);
  OK(CALL(clBuildProgram)(program, 0, NULL, "-DVALUE=1", NULL, NULL));
  OK(CALL(clReleaseProgram)(program));
  OK(CALL(clReleaseContext)(context));
  dlclose(loader);
}

int main(int argc, char **argv) {
  visit(argv[1], atoi(argv[2]));
  visit(argv[1], atoi(argv[2]));
}
