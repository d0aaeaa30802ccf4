/* Asks all that an app can ask of programs and kernels, rightly and wrongly. */

#include "common.h"
#include <unistd.h>

/* Prints a query's status, size and bytes, and its status when the buffer is a byte short. */
#define ASK(function, name, ...)                                              \
  do {                                                                        \
    unsigned char answer[4096];                                               \
    size_t size = 0;                                                          \
    cl_int status = function(__VA_ARGS__, name, sizeof answer, answer, &size); \
    printf("%s: %d ", #name, status);                                         \
    for (size_t at = 0; !status && at < size; at++)                           \
      printf(answer[at] >= ' ' ? "%c" : "\\%d", answer[at]);                  \
    if (!status && size > 1)                                                  \
      printf(" short: %d", function(__VA_ARGS__, name, size - 1, answer, NULL)); \
    puts("");                                                                 \
  } while (0)

static void describe_kernel(cl_kernel kernel, cl_program program) {
  cl_program owner;
  cl_uint count;
  OK(clGetKernelInfo(kernel, CL_KERNEL_PROGRAM, sizeof owner, &owner, NULL));
  OK(clGetKernelInfo(kernel, CL_KERNEL_NUM_ARGS, sizeof count, &count, NULL));
  SHOW(owner == program);
  ASK(clGetKernelInfo, CL_KERNEL_FUNCTION_NAME, kernel);
  ASK(clGetKernelInfo, CL_KERNEL_ATTRIBUTES, kernel);
  ASK(clGetKernelInfo, CL_KERNEL_REFERENCE_COUNT, kernel);
  ASK(clGetKernelWorkGroupInfo, CL_KERNEL_COMPILE_WORK_GROUP_SIZE, kernel, devices[0]);
  ASK(clGetKernelWorkGroupInfo, CL_KERNEL_WORK_GROUP_SIZE, kernel, devices[0]);
  ASK(clGetKernelWorkGroupInfo, CL_KERNEL_PREFERRED_WORK_GROUP_SIZE_MULTIPLE, kernel, devices[0]);
  ASK(clGetKernelWorkGroupInfo, CL_KERNEL_LOCAL_MEM_SIZE, kernel, devices[0]);
  SHOW(clGetKernelArgInfo(kernel, count, CL_KERNEL_ARG_NAME, 0, NULL, NULL) != CL_SUCCESS);
  for (cl_uint i = 0; i < count; i++) {
    ASK(clGetKernelArgInfo, CL_KERNEL_ARG_NAME, kernel, i);
    ASK(clGetKernelArgInfo, CL_KERNEL_ARG_TYPE_NAME, kernel, i);
    ASK(clGetKernelArgInfo, CL_KERNEL_ARG_ADDRESS_QUALIFIER, kernel, i);
    ASK(clGetKernelArgInfo, CL_KERNEL_ARG_ACCESS_QUALIFIER, kernel, i);
    ASK(clGetKernelArgInfo, CL_KERNEL_ARG_TYPE_QUALIFIER, kernel, i);
  }
}

static void describe(cl_program program) {
  cl_context owner;
  OK(clGetProgramInfo(program, CL_PROGRAM_CONTEXT, sizeof owner, &owner, NULL));
  SHOW(owner == context);
  ASK(clGetProgramInfo, CL_PROGRAM_SOURCE, program);
  ASK(clGetProgramInfo, CL_PROGRAM_NUM_DEVICES, program);
  ASK(clGetProgramInfo, CL_PROGRAM_NUM_KERNELS, program);
  ASK(clGetProgramInfo, CL_PROGRAM_REFERENCE_COUNT, program);
  ASK(clGetProgramInfo, 0x7777, program);
  ASK(clGetProgramBuildInfo, CL_PROGRAM_BUILD_STATUS, program, devices[0]);
  ASK(clGetProgramBuildInfo, CL_PROGRAM_BUILD_OPTIONS, program, devices[0]);
  ASK(clGetProgramBuildInfo, CL_PROGRAM_BINARY_TYPE, program, devices[0]);
  SHOW(log_has(program, "careful"));
  describe_kernel(probe_of(program), program);
  SHOW(value_of(program));
}

/* With no argument, the options are null. */
static void whole(char **arguments) {
  const char *texts[] = {
      "#warning careful\n#define VALUE 5\nnot this",
      "kernel __attribute__((reqd_work_group_size(8,1,1))) void probe(global int *restrict out) {\n"
      "  local int shared[8]; shared[get_local_id(0)] = VALUE; barrier(CLK_LOCAL_MEM_FENCE);\n"
      "  out[get_global_id(0)] = shared[7 - get_local_id(0)] + get_global_id(0); }\n"};
  size_t lengths[] = {strlen(texts[0]) - strlen("not this"), 0};
  cl_program program = clCreateProgramWithSource(context, 2, texts, lengths, NULL);
  SHOW(status_of(program));
  SHOW(clBuildProgram(program, 0, NULL, arguments[0], NULL, NULL));
  ASK(clGetProgramInfo, CL_PROGRAM_KERNEL_NAMES, program);
  describe(program);
}

static void all_kernels(char **arguments) {
  cl_program program = built(PROBE "kernel void also(constant float *in, int by) {}", "-DVALUE=3");
  cl_kernel kernels[2];
  cl_uint count = 0;
  SHOW(clCreateKernelsInProgram(program, 0, NULL, &count));
  SHOW(count);
  SHOW(clCreateKernelsInProgram(program, 1, kernels, NULL));
  OK(clCreateKernelsInProgram(program, 2, kernels, NULL));
  for (int i = 0; i < 2; i++) {
    cl_program owner;
    OK(clGetKernelInfo(kernels[i], CL_KERNEL_PROGRAM, sizeof owner, &owner, NULL));
    NEED(owner == program);
    OK(clReleaseKernel(kernels[i]));
  }
  ASK(clGetProgramInfo, CL_PROGRAM_REFERENCE_COUNT, program);
  SHOW(value_of(program));
}

static void mistakes(char **arguments) {
  cl_program program = from_source(PROBE);
  cl_int status;
  SHOW((clCreateKernel(program, "probe", &status), status));
  SHOW(clBuildProgram(program, 0, NULL, "-DVALUE=undeclared", NULL, NULL));
  SHOW(status_of(program));
  SHOW(log_has(program, "undeclared"));
  SHOW(clBuildProgram(program, 0, NULL, "-DVALUE=4", NULL, NULL));
  SHOW(status_of(program));
  SHOW(log_has(program, "undeclared"));
  SHOW(clBuildProgram(program, 0, NULL, NULL, NULL, &status));
  SHOW(clBuildProgram(NULL, 0, NULL, NULL, NULL, NULL));
  SHOW((clCreateKernel(program, "absent", &status), status));
  SHOW((clCreateKernel(program, NULL, &status), status));
  SHOW(value_of(program));
  ASK(clGetKernelArgInfo, CL_KERNEL_ARG_NAME, probe_of(program), 1);
  /* Not a mistake: that kernel keeps its program alive. */
  OK(clReleaseProgram(program));
  ASK(clGetProgramInfo, CL_PROGRAM_SOURCE, program);
}

static void latin_options(char **arguments) {
  SHOW(status_of(built(PROBE, "-DVALUE=6 -DLATIN=\xe9")));
}

static void rebuilds(char **arguments) {
  cl_program program = built(PROBE, "-DVALUE=1"), twin = built(PROBE, "-DVALUE=1");
  cl_kernel kernel = probe_of(program);
  SHOW(clBuildProgram(program, 0, NULL, "-DVALUE=2", NULL, NULL));
  OK(clReleaseKernel(kernel));
  SHOW(clBuildProgram(program, 0, NULL, "-DVALUE=2", NULL, NULL));
  SHOW(value_of(program));
  SHOW(value_of(twin));
  program = built(PROBE, "-DVALUE=1");
  SHOW(clBuildProgram(program, 0, NULL, "-DVALUE=undeclared", NULL, NULL));
  SHOW(status_of(program));
}

static void counts(cl_program program) {
  ASK(clGetProgramInfo, CL_PROGRAM_REFERENCE_COUNT, program);
  ASK(clGetContextInfo, CL_CONTEXT_REFERENCE_COUNT, context);
}

static void references(char **arguments) {
  cl_program program = built(PROBE, "-DVALUE=7"), twin = built(PROBE, "-DVALUE=7"), owner;
  counts(program);
  OK(clRetainProgram(program));
  cl_kernel kernel = probe_of(program), second = probe_of(program);
  OK(clRetainKernel(kernel));
  counts(program);
  counts(twin);
  OK(clReleaseProgram(twin));
  OK(clReleaseKernel(second));
  OK(clReleaseKernel(kernel));
  OK(clReleaseProgram(program));
  counts(program);
  OK(clReleaseProgram(program));
  OK(clGetKernelInfo(kernel, CL_KERNEL_PROGRAM, sizeof owner, &owner, NULL));
  SHOW(owner == program);
  cl_kernel copy = clCloneKernel(kernel, NULL);
  OK(clReleaseKernel(kernel));
  describe_kernel(copy, program);
  OK(clReleaseKernel(copy));
  ASK(clGetContextInfo, CL_CONTEXT_REFERENCE_COUNT, context);
}

static int calls;

/* A driver may call back from a thread of its own, after the call has returned. */
static int calls_after(int awaited) {
  for (int i = 0; i < 30000 && __atomic_load_n(&calls, __ATOMIC_SEQ_CST) < awaited; i++)
    usleep(1000);
  return calls;
}

static void CL_CALLBACK when_built(cl_program program, void *expected) {
  NEED(!*(cl_program *)expected || program == *(cl_program *)expected);
  __atomic_add_fetch(&calls, 1, __ATOMIC_SEQ_CST);
}

static void CL_CALLBACK use_and_release(cl_program program, void *value) {
  *(int *)value = status_of(program);
  OK(clReleaseProgram(program));
  __atomic_add_fetch(&calls, 1, __ATOMIC_SEQ_CST);
}

static cl_program compiled(const char *text, const char *options) {
  cl_program program = from_source(text), header = from_source("int twice(int x);\n");
  const char *name = "twice.h";
  OK(clCompileProgram(program, 0, NULL, options, 1, &header, &name, NULL, NULL));
  OK(clReleaseProgram(header));
  return program;
}

static void callbacks(char **arguments) {
  cl_program program = from_source(PROBE), any = NULL;
  SHOW(clBuildProgram(program, 0, NULL, "-DVALUE=undeclared", when_built, &program));
  SHOW(calls_after(1));
  program = from_source(PROBE);
  SHOW(clBuildProgram(program, 0, NULL, "-DVALUE=8", when_built, &program));
  SHOW(calls_after(2));
  SHOW(value_of(program));
  program = from_source(PROBE);
  SHOW(clCompileProgram(program, 0, NULL, "-DVALUE=9", 0, NULL, NULL, when_built, &program));
  SHOW(calls_after(3));
  program = clLinkProgram(context, 0, NULL, "-create-library", 1, &program, when_built, &any, NULL);
  SHOW(calls_after(4));
  SHOW(status_of(program));
  int seen = 1;
  program = from_source(PROBE);
  OK(clRetainProgram(program));
  SHOW(clBuildProgram(program, 0, NULL, "-DVALUE=8", use_and_release, &seen));
  SHOW(calls_after(5));
  SHOW(seen);
  ASK(clGetProgramInfo, CL_PROGRAM_REFERENCE_COUNT, program);
}

static void callback_on_own_binary(char **arguments) {
  cl_program source = built(PROBE, "-DVALUE=8");
  for (int round = 1; round <= 4; round++) {
    int seen = 1;
    SHOW(clBuildProgram(through_binary(source), 0, NULL, NULL, use_and_release, &seen));
    SHOW(calls_after(round) + seen);
  }
  SHOW(value_of(source));
}

#define CALLER "#include \"twice.h\"\n" PROBE
#define CALLEE "int twice(int x) { return 2 * x; }"

static void links(char **arguments) {
  cl_program callee = compiled(CALLEE, NULL), caller = compiled(CALLER, "-DVALUE=twice(21)");
  cl_program library = clLinkProgram(context, 0, NULL, "-create-library", 1, &callee, NULL, NULL, NULL);
  cl_program parts[] = {caller, library};
  cl_int status = 1;
  cl_program program = clLinkProgram(context, 1, devices, NULL, 2, parts, NULL, NULL, &status);
  SHOW(status);
  SHOW(build_number(caller, devices[0], CL_PROGRAM_BINARY_TYPE));
  SHOW(build_number(library, devices[0], CL_PROGRAM_BINARY_TYPE));
  OK(clReleaseProgram(callee) | clReleaseProgram(caller) | clReleaseProgram(library));
  describe(program);
}

static void odd_links(char **arguments) {
  cl_program caller = compiled(CALLER, "-DVALUE=twice(4)");
  cl_program parts[] = {caller, through_binary(compiled(CALLEE, NULL))};
  cl_int status;
  SHOW((clLinkProgram(context, 0, NULL, NULL, 0, NULL, NULL, NULL, &status), status));
  SHOW((clLinkProgram(context, 0, NULL, NULL, 1, &caller, NULL, NULL, &status), status));
  SHOW(value_of(clLinkProgram(context, 0, NULL, NULL, 2, parts, NULL, NULL, NULL)));
}

static void binaries(char **arguments) {
  cl_program program = built(PROBE, "-DVALUE=11"), copy = through_binary(program);
  SHOW(value_of(program));
  OK(clBuildProgram(copy, 0, NULL, "-DVALUE=11", NULL, NULL));
  SHOW(value_of(copy));
}

static void second_device(char **arguments) {
  cl_program program = from_source(PROBE);
  OK(clBuildProgram(program, 1, devices + 1, "-DVALUE=12", NULL, NULL));
  SHOW(build_number(program, devices[1], CL_PROGRAM_BUILD_STATUS));
  SHOW(value_on(program, devices[1]));
}

static void device_by_device(char **arguments) {
  cl_program program = from_source(PROBE);
  for (int i = 0; i < 2; i++)
    SHOW(clBuildProgram(program, 1, devices + i, "-DVALUE=12", NULL, NULL));
  SHOW(build_number(program, devices[1], CL_PROGRAM_BUILD_STATUS));
}

/* A file of SPIR-V, and perhaps a value for its constant 7. */
static void module(char **arguments) {
  size_t size, reported;
  const char *bytes = read_file(arguments[0], &size);
  cl_program program = clCreateProgramWithIL(context, bytes, size, NULL);
  NEED(program);
  if (arguments[1])
    OK(clSetProgramSpecializationConstant(program, 7, sizeof(int), &(int){atoi(arguments[1])}));
  OK(clBuildProgram(program, 0, NULL, NULL, NULL, NULL));
  OK(clGetProgramInfo(program, CL_PROGRAM_IL, 0, NULL, &reported));
  SHOW(reported == size);
  SHOW(value_of(program));
}

int main(int argc, char **argv) {
  const struct scenario all[] = {
      {"whole", whole},           {"all-kernels", all_kernels},
      {"mistakes", mistakes},     {"rebuilds", rebuilds},
      {"references", references}, {"callbacks", callbacks},
      {"callback_on_own_binary", callback_on_own_binary},
      {"links", links},           {"odd-links", odd_links},
      {"binaries", binaries},     {"second-device", second_device},
      {"module", module},         {"device-by-device", device_by_device},
      {"latin-options", latin_options}};
  return play(all, COUNT(all), argv);
}
