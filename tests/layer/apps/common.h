/* What the test apps share. They print all that they see, so that runs can be compared. */

#define CL_TARGET_OPENCL_VERSION 300
#define CL_USE_DEPRECATED_OPENCL_1_2_APIS
#include <CL/cl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define ITEMS 64
#define COUNT(array) (sizeof(array) / sizeof *(array))
#define SHOW(number) printf("%s = %ld\n", #number, (long)(number))
#define NEED(condition) \
  ((condition) ? (void)0 : (fprintf(stderr, "line %d: %s\n", __LINE__, #condition), exit(3)))
#define OK(call) NEED((call) == CL_SUCCESS)

#define PROBE "kernel void probe(global int *out) { out[get_global_id(0)] = VALUE + get_global_id(0); }\n"

static cl_context context;
static cl_device_id devices[4];
static cl_uint device_count;

struct scenario {
  const char *name;
  void (*run)(char **arguments);
};

static int play(const struct scenario *all, size_t count, char **argv) {
  cl_platform_id platform;
  setvbuf(stdout, NULL, _IOLBF, 0);
  OK(clGetPlatformIDs(1, &platform, NULL));
  OK(clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, COUNT(devices), devices, &device_count));
  NEED(context = clCreateContext(NULL, device_count, devices, NULL, NULL, NULL));
  for (size_t i = 0; i < count; i++)
    if (!strcmp(all[i].name, argv[1]))
      return all[i].run(argv + 2), 0;
  return 2;
}

static cl_program from_source(const char *text) {
  cl_program program = clCreateProgramWithSource(context, 1, &text, NULL, NULL);
  NEED(program);
  return program;
}

static cl_program built(const char *text, const char *options) {
  cl_program program = from_source(text);
  OK(clBuildProgram(program, 0, NULL, options, NULL, NULL));
  return program;
}

static cl_kernel probe_of(cl_program program) {
  cl_kernel kernel = clCreateKernel(program, "probe", NULL);
  NEED(kernel);
  return kernel;
}

struct launch {
  cl_command_queue queue;
  cl_mem out;
};

static struct launch enqueue(cl_kernel kernel, cl_device_id device) {
  struct launch launch = {clCreateCommandQueue(context, device, 0, NULL),
                          clCreateBuffer(context, 0, ITEMS * sizeof(int), NULL, NULL)};
  size_t global = ITEMS, local = 8;
  OK(clSetKernelArg(kernel, 0, sizeof launch.out, &launch.out));
  OK(clEnqueueNDRangeKernel(launch.queue, kernel, 1, NULL, &global, &local, 0, NULL, NULL));
  OK(clFlush(launch.queue));
  return launch;
}

/* The value to which every work-item added its id. */
static int collect(struct launch launch) {
  int values[ITEMS];
  OK(clEnqueueReadBuffer(launch.queue, launch.out, CL_TRUE, 0, sizeof values, values, 0, NULL, NULL));
  OK(clReleaseMemObject(launch.out));
  OK(clReleaseCommandQueue(launch.queue));
  for (int i = 0; i < ITEMS; i++)
    NEED(values[i] == values[0] + i);
  return values[0];
}

static int value_on(cl_program program, cl_device_id device) {
  cl_kernel kernel = probe_of(program);
  int value = collect(enqueue(kernel, device));
  OK(clReleaseKernel(kernel));
  return value;
}

static int value_of(cl_program program) { return value_on(program, devices[0]); }

static cl_int build_number(cl_program program, cl_device_id device, cl_program_build_info name) {
  cl_int number;
  OK(clGetProgramBuildInfo(program, device, name, sizeof number, &number, NULL));
  return number;
}

static cl_int status_of(cl_program program) {
  return build_number(program, devices[0], CL_PROGRAM_BUILD_STATUS);
}

/* Whole logs cannot be compared: they name temporary files. */
static int log_has(cl_program program, const char *word) {
  static char log[1 << 16];
  OK(clGetProgramBuildInfo(program, devices[0], CL_PROGRAM_BUILD_LOG, sizeof log, log, NULL));
  return strstr(log, word) != NULL;
}

/* A program from the binary of one that was built for a single device. */
static cl_program through_binary(cl_program program) {
  size_t size;
  OK(clGetProgramInfo(program, CL_PROGRAM_BINARY_SIZES, sizeof size, &size, NULL));
  const unsigned char *binary = malloc(size);
  OK(clGetProgramInfo(program, CL_PROGRAM_BINARIES, sizeof binary, &binary, NULL));
  cl_program copy = clCreateProgramWithBinary(context, 1, devices, &size, &binary, NULL, NULL);
  NEED(copy);
  return copy;
}

static char *read_file(const char *path, size_t *size) {
  static char bytes[1 << 16];
  FILE *file = fopen(path, "rb");
  NEED(file);
  *size = fread(bytes, 1, sizeof bytes - 1, file);
  bytes[*size] = 0;
  fclose(file);
  return bytes;
}
