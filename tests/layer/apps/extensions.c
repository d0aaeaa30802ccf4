/* Reaches programs through functions that it asks for by name. */

#include "common.h"

static void *function(const char *name) {
  cl_platform_id platform;
  OK(clGetPlatformIDs(1, &platform, NULL));
  void *found = clGetExtensionFunctionAddressForPlatform(platform, name);
  NEED(found);
  return found;
}

/* The arguments are a SPIR-V file, and the values to give its constant in turn. */
static void constants(char **arguments) {
  __typeof__(clCreateProgramWithIL) *create = function("clCreateProgramWithILKHR");
  __typeof__(clSetProgramSpecializationConstant) *set = function("clSetProgramSpecializationConstant");
  size_t size;
  const char *module = read_file(*arguments++, &size);
  for (; *arguments; arguments++) {
    cl_program program = create(context, module, size, NULL);
    OK(set(program, 7, sizeof(int), &(int){atoi(*arguments)}));
    OK(clBuildProgram(program, 0, NULL, NULL, NULL, NULL));
    SHOW(value_of(program));
  }
}

static cl_program linked(const char *text, const char *options) {
  cl_program object = from_source(text);
  OK(clCompileProgram(object, 0, NULL, options, 0, NULL, NULL, NULL, NULL));
  cl_program program = clLinkProgram(context, 0, NULL, NULL, 1, &object, NULL, NULL, NULL);
  NEED(program);
  return program;
}

/* Programs of one source each have a variable of their own, which Intel's functions reach. */
static void variables(char **arguments) {
  const char *text = "global int VALUE = 1;\n" PROBE;
  cl_program programs[] = {built(text, "-cl-std=CL3.0"), built(text, "-cl-std=CL3.0"), linked(text, "-cl-std=CL3.0")};
  cl_int (*locate)(cl_device_id, cl_program, const char *, size_t *, int **) =
      function("clGetDeviceGlobalVariablePointerINTEL");
  for (size_t i = 0; i < COUNT(programs); i++) {
    int *variable;
    OK(locate(devices[0], programs[i], "VALUE", NULL, &variable));
    *variable += 10 * (i + 1);
  }
  for (size_t i = 0; i < COUNT(programs); i++)
    SHOW(value_of(programs[i]));
}

/* The functions of `vendor.c`, which clstash has never heard of, see programs from before and after
   the look-up. */
static void unknown(char **arguments) {
  cl_program unused = built(PROBE, "-DVALUE=1"), used = built(PROBE, "-DVALUE=2"), joined = linked(PROBE, "-DVALUE=3");
  cl_kernel kernel = probe_of(used);
  cl_program (*owner_of)(cl_kernel) = function("clGetKernelOwnerTEST");
  long (*count)(double, int, int, int, int, int, int, int, int, cl_program, float) = function("clCountKernelsTEST");
  long (*count_in_list)(const cl_program *) = function("clCountKernelsInListTEST");
  int (*is_owner)(cl_program, cl_program) = function("clIsSameProgramTEST");
  cl_program later = built(PROBE, "-DVALUE=4"), programs[] = {unused, used, later, linked(PROBE, "-DVALUE=5"), joined};
  SHOW(is_owner(owner_of(kernel), used));
  for (size_t i = 0; i < COUNT(programs); i++) {
    if (programs[i] != joined)
      SHOW(count_in_list(programs + i));
    SHOW(count(2.0, 1, 2, 3, 4, 5, 6, 7, 8, programs[i], 5.0f));
    SHOW(value_of(programs[i]));
  }
}

static void harmless(char **arguments) {
  cl_platform_id platform;
  OK(clGetPlatformIDs(1, &platform, NULL));
  function("clHostMemAllocINTEL");
  NEED(!clGetExtensionFunctionAddressForPlatform(platform, "clAbsentTEST"));
  /* `vendor.c` also gives the core functions by name, as some drivers do. */
  __typeof__(clCreateKernel) *create = function("clCreateKernel");
  SHOW(collect(enqueue(create(built(PROBE, "-DVALUE=7"), "probe", NULL), devices[0])));
}

int main(int argc, char **argv) {
  const struct scenario all[] = {
      {"constants", constants}, {"variables", variables}, {"unknown", unknown}, {"harmless", harmless}};
  return play(all, COUNT(all), argv);
}
