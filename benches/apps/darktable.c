/* Builds darktable's programs one after another, as darktable does at its start. The last gets a
   small kernel added, whose result is checked.

   darktable FOLDER [other]

   With `other`, every program but the first has a further comment, and so is another program. */

#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define NEED(condition) ((condition) ? (void)0 : (fprintf(stderr, "%s\n", #condition), exit(1)))

enum { MOST = 64 };

static FILE *open_in(const char *folder, const char *name) {
  char path[4096];
  snprintf(path, sizeof path, "%s/%s", folder, name);
  FILE *file = fopen(path, "rb");
  NEED(file);
  return file;
}

int main(int argc, char **argv) {
  NEED(argc > 1);
  static char names[MOST][128], line[128], options[4096], text[1 << 20];
  int count = 0;
  for (FILE *list = open_in(argv[1], "programs.conf"); count < MOST && fgets(line, sizeof line, list);)
    count += line[0] != '#' && sscanf(line, "%127s", names[count]) == 1;
  snprintf(options, sizeof options, "-w -I %s", argv[1]);

  cl_platform_id platform;
  cl_device_id device;
  NEED(!clGetPlatformIDs(1, &platform, NULL));
  NEED(!clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, NULL));
  cl_context context = clCreateContext(NULL, 1, &device, NULL, NULL, NULL);
  cl_program program = NULL;
  for (int i = 0; i < count; i++) {
    FILE *file = open_in(argv[1], names[i]);
    text[fread(text, 1, sizeof text - 1, file)] = 0;
    fclose(file);
    const char *texts[] = {text, argc > 2 && i > 0 ? "\n// Another program.\n" : "\n",
                           "kernel void probe(global int *v) { v[get_global_id(0)] = 7; }\n"};
    program = clCreateProgramWithSource(context, i + 1 < count ? 2 : 3, texts, NULL, NULL);
    NEED(!clBuildProgram(program, 0, NULL, options, NULL, NULL));
  }

  int values[64];
  size_t items = 64, group = 8;
  cl_command_queue queue = clCreateCommandQueue(context, device, 0, NULL);
  cl_mem out = clCreateBuffer(context, 0, sizeof values, NULL, NULL);
  cl_kernel kernel = clCreateKernel(program, "probe", NULL);
  NEED(!clSetKernelArg(kernel, 0, sizeof out, &out));
  NEED(!clEnqueueNDRangeKernel(queue, kernel, 1, NULL, &items, &group, 0, NULL, NULL));
  NEED(!clEnqueueReadBuffer(queue, out, CL_TRUE, 0, sizeof values, values, 0, NULL, NULL));
  NEED(values[0] == 7 && values[63] == 7);
  printf("%d programs\n", count);
}
