/* Shows the state that a program has beside its code, which its binary could lack. */

#include "common.h"

/* Halving the smallest normal number gives zero where denormals are flushed. */
#define MATH                                                                      \
  "kernel void probe(global int *out) {\n"                                        \
  "  if (get_global_id(0) != 0) return;\n"                                        \
  "  out[0] = as_float(out[0] + 0x00800000) * as_float(out[1] + 0x3f000000) != 0;\n" \
  "  out[1] = isnan(as_float(out[2] + 0x7fc00000));\n"                            \
  "  out[2] = sizeof(1.0);\n"                                                     \
  "  out[3] = get_num_groups(0);\n"                                               \
  "}\n"

#define ATTRIBUTES                                                                \
  "constant int table[] = {5, 6, 7};\n"                                           \
  "kernel __attribute__((reqd_work_group_size(4, 1, 1)))\n"                       \
  "void probe(global int *out) {\n"                                               \
  "  local int shared[4];\n"                                                      \
  "  shared[get_local_id(0)] = table[get_local_id(0) % 3];\n"                     \
  "  barrier(CLK_LOCAL_MEM_FENCE);\n"                                             \
  "  if (get_global_id(0) == 0) out[0] = shared[2], out[1] = get_local_size(0);\n" \
  "}\n"

/* A group size of 0 leaves the choice to the driver. */
static void show_launch(cl_kernel kernel, size_t global, size_t local) {
  int values[6] = {0};
  cl_command_queue queue = clCreateCommandQueue(context, devices[0], 0, NULL);
  cl_mem out = clCreateBuffer(context, CL_MEM_COPY_HOST_PTR, sizeof values, values, NULL);
  OK(clSetKernelArg(kernel, 0, sizeof out, &out));
  cl_int status =
      clEnqueueNDRangeKernel(queue, kernel, 1, NULL, &global, local ? &local : NULL, 0, NULL, NULL);
  OK(clEnqueueReadBuffer(queue, out, CL_TRUE, 0, sizeof values, values, 0, NULL, NULL));
  printf("%zu in groups of %zu: status %d, values", global, local, status);
  for (size_t i = 0; i < COUNT(values); i++)
    printf(" %d", values[i]);
  puts("");
}

static void show(cl_program program) {
  cl_kernel kernel = probe_of(program);
  const cl_kernel_work_group_info names[] = {
      CL_KERNEL_COMPILE_WORK_GROUP_SIZE, CL_KERNEL_LOCAL_MEM_SIZE, CL_KERNEL_PRIVATE_MEM_SIZE,
      CL_KERNEL_WORK_GROUP_SIZE, CL_KERNEL_PREFERRED_WORK_GROUP_SIZE_MULTIPLE};
  for (size_t i = 0; i < COUNT(names); i++) {
    size_t value[3] = {0};
    OK(clGetKernelWorkGroupInfo(kernel, devices[0], names[i], sizeof value, value, NULL));
    printf("query %#x: %zu\n", names[i], value[0]);
  }
  show_launch(kernel, 8, 4);
  show_launch(kernel, 6, 4);
}

static cl_program linked(cl_program part, const char *compile_options, const char *link_options) {
  cl_int status;
  OK(clCompileProgram(part, 0, NULL, compile_options, 0, NULL, NULL, NULL, NULL));
  cl_program program = clLinkProgram(context, 0, NULL, link_options, 1, &part, NULL, NULL, &status);
  OK(status);
  return program;
}

static void options(char **each) {
  for (; *each; each++) {
    cl_program program = from_source(MATH);
    SHOW(clBuildProgram(program, 0, NULL, *each, NULL, NULL));
    if (status_of(program) == CL_BUILD_SUCCESS)
      show(program);
  }
}

static void attributes(char **unused) {
  cl_program program = built(ATTRIBUTES, "");
  show(program);
  show_launch(probe_of(program), 8, 8);
  show_launch(probe_of(program), 8, 0);
}

/* Takes the options of the compile, and those of the link. */
static void link_source(char **arguments) {
  show(linked(from_source(MATH), arguments[0], arguments[1]));
}

/* Takes a module, and the options of a link if there is to be one. */
static void constants(char **arguments) {
  size_t size;
  const char *bytes = read_file(arguments[0], &size);
  cl_program program = clCreateProgramWithIL(context, bytes, size, NULL);
  NEED(program);
  OK(clSetProgramSpecializationConstant(program, 1, 4, &(cl_int){7}));
  OK(clSetProgramSpecializationConstant(program, 2, 8, &(cl_long){9L << 32}));
  OK(clSetProgramSpecializationConstant(program, 3, 1, &(cl_uchar){0}));
  OK(clSetProgramSpecializationConstant(program, 4, 1, &(cl_uchar){200}));
  OK(clSetProgramSpecializationConstant(program, 5, 4, &(cl_float){-8}));
  if (arguments[1])
    program = linked(program, "", arguments[1]);
  else
    OK(clBuildProgram(program, 0, NULL, "", NULL, NULL));
  show_launch(probe_of(program), 1, 1);
}

int main(int argc, char **argv) {
  const struct scenario all[] = {
      {"options", options}, {"attributes", attributes}, {"link", link_source}, {"constants", constants}};
  return play(all, COUNT(all), argv);
}
