/* Makes the OpenCL calls that standard input names, a line each, and prints all that comes back.
   `sequences.rs` writes the lines. Programs and kernels lie in numbered slots; an empty slot is a
   null handle, so a call may be invalid but never uses what was freed. */

#include "../../layer/apps/common.h"
#include <stdatomic.h>
#include <unistd.h>

#define SLOTS 8

struct slot {
  void *handle;
  int references, builds, is_loaded, is_object;
};

static struct slot programs[SLOTS], kernels[SLOTS];
/* Two devices, which may be one and the same, then two sub-devices of the first, if it has any. */
static cl_device_id known[4];
static cl_platform_id platform;
static atomic_int callbacks;
static char *rest;
/* Rusticl 22 departs from the standard, and the layer does not: it lists a program's kernels once
   for each build, and miscounts them once one is cloned. Their order is random. */
static int is_rusticl, has_cloned;
/* So does Intel's CPU runtime. It has errors of its own for an argument that a kernel lacks, and
   cannot always build a program again that has once failed. With a callback it compiles in the
   background, so that a failure does not show in the call's status. */
static int is_intel;

static char *word(void) { return rest ? strsep(&rest, " ") : ""; }
static struct slot *program_slot(void) { return programs + atoi(word()); }
static struct slot *kernel_slot(void) { return kernels + atoi(word()); }

/* `-` is no options at all. Otherwise they follow `=`, with `%XX` for a byte. */
static char *options(void) {
  char *text = word(), *to = text;
  if (*text == '-')
    return NULL;
  for (char *from = text + 1; *from; from += *from == '%' ? 3 : 1)
    *to++ = *from == '%' ? strtol((char[]){from[1], from[2], 0}, NULL, 16) : *from;
  *to = 0;
  return text;
}

struct list {
  cl_uint count;
  cl_device_id *pointer;
};

/* Digits for devices; `-` for none; `c` for a count alone, and `p` for a pointer alone. */
static struct list device_list(void) {
  static cl_device_id ids[4];
  char *text = word();
  cl_uint count = 0;
  for (char *digit = text; *digit >= '0' && *digit <= '3'; digit++) {
    ids[count] = known[*digit - '0'];
    count += count == 0 || ids[count] != ids[count - 1];
  }
  return (struct list){*text == 'c' ? 1 : count, count || *text == 'p' ? ids : NULL};
}

static int is_in_context(cl_device_id device) {
  for (cl_uint i = 0; i < device_count; i++)
    if (devices[i] == device)
      return 1;
  return 0;
}

static void CL_CALLBACK called(cl_program program, void *data) { callbacks += data == &callbacks; }

struct notice {
  void(CL_CALLBACK *function)(cl_program, void *);
  void *data;
};

/* `-` for none, `f` for a function with its data, and `d` for data alone. */
static struct notice notice(void) {
  char kind = *word();
  callbacks = 0;
  return (struct notice){kind == 'f' ? called : NULL, kind == '-' ? NULL : &callbacks};
}

static void report_build(cl_int status, struct notice notice) {
  while (status == CL_SUCCESS && notice.function && !callbacks)
    usleep(100);
  if (is_intel && notice.function && (status == CL_BUILD_PROGRAM_FAILURE || status == CL_COMPILE_PROGRAM_FAILURE))
    status = CL_SUCCESS;
  printf("  built %d, callbacks %d\n", status, callbacks);
}

static void empty(struct slot *slot) {
  for (; slot->references; slot->references--) {
    int is_program = slot >= programs && slot < programs + SLOTS;
    printf("  released %d\n", is_program ? clReleaseProgram(slot->handle) : clReleaseKernel(slot->handle));
  }
  *slot = (struct slot){0};
}

static void fill(struct slot *slot, void *handle, cl_int status) {
  printf("  made %d, %s\n", status, handle ? "a handle" : "null");
  empty(slot);
  *slot = (struct slot){handle, handle != NULL};
}

/* A handle by its place, since addresses differ. */
static void print_handle(void *handle) {
  int place = -1;
  for (int i = SLOTS; i--;)
    if (programs[i].handle == handle || (i < 4 && known[i] == handle))
      place = i;
  printf(" #%d", !handle ? -2 : handle == context ? 9 : place);
}

enum form { NUMBERS, TEXT, LENGTH, HANDLES, SIZES, LOG };

static _Alignas(8) char answer[1 << 16];
static size_t answer_size;

static void print_answer(enum form form) {
  static const char *const words[] = {"marked_warning", "marked_error", "Invalid build option", "not found"};
  for (size_t i = 0; form == NUMBERS && i < answer_size; i++)
    printf(" %x", (unsigned char)answer[i]);
  for (size_t i = 0; form == HANDLES && i < answer_size / sizeof(void *); i++)
    print_handle(((void **)answer)[i]);
  /* A binary's bytes may differ, and a log names temporary files. */
  for (size_t i = 0; form == SIZES && i < answer_size / sizeof(size_t); i++)
    printf(((size_t *)answer)[i] ? " some" : " none");
  for (size_t i = 0; form == LOG && i < COUNT(words); i++)
    printf(" %d", strstr(answer, words[i]) != NULL);
  if (form == TEXT || form == LENGTH)
    printf(" %zu ", answer_size);
  for (char *c = answer; form == TEXT && *c && c < answer + 200; c++)
    printf(*c >= ' ' && *c <= '~' ? "%c" : "%%%02x", (unsigned char)*c);
}

/* Asks with room to spare, then with a byte too few. The name of the query comes last. */
#define ASK(form, name, function, ...)                                                      \
  do {                                                                                      \
    answer_size = 0, memset(answer, 0, 4096);                                               \
    cl_int status = function(__VA_ARGS__, name, sizeof answer - 1, answer, &answer_size);   \
    printf("  %s %d:", #name, status);                                                      \
    if (status == CL_SUCCESS)                                                               \
      answer[answer_size] = 0, print_answer(form);                                          \
    if (status == CL_SUCCESS && answer_size > 1 && (form) != LOG)                           \
      printf("; cut %d", function(__VA_ARGS__, name, answer_size - 1, answer, NULL));       \
    puts("");                                                                               \
  } while (0)

static void open_context(void) {
  struct list list = device_list();
  memcpy(devices, list.pointer, list.count * sizeof *devices);
  device_count = list.count, has_cloned = 0;
  NEED(context = clCreateContext(NULL, list.count, list.pointer, NULL, NULL, NULL));
}

/* The file's text as one string, or as two with lengths, or with the final NUL counted. */
static void create(void) {
  struct slot *slot = program_slot();
  size_t size;
  const char *text = read_file(word(), &size), *pieces[] = {text, text + size / 2};
  char way = *word();
  size_t lengths[] = {way == '2' ? size / 2 : size + 1, 0};
  cl_int status;
  cl_program program = clCreateProgramWithSource(context, 1 + (way == '2'), pieces, way == '1' ? NULL : lengths, &status);
  fill(slot, program, status);
}

/* `p` for the pointer that the driver gives for `name`, if it has one. Otherwise `linked`. */
static void *function(const char *name, void *linked) {
  void *found = *word() == 'p' ? clGetExtensionFunctionAddressForPlatform(platform, name) : NULL;
  return found ? found : linked;
}

static void create_il(void) {
  struct slot *slot = program_slot();
  __typeof__(clCreateProgramWithIL) *make = function("clCreateProgramWithILKHR", clCreateProgramWithIL);
  size_t size;
  const char *module = read_file("probe.spv", &size);
  cl_int status;
  cl_program program = make(context, module, size, &status);
  fill(slot, program, status);
}

static void set_constant(void) {
  cl_program program = program_slot()->handle;
  __typeof__(clSetProgramSpecializationConstant) *set =
      function("clSetProgramSpecializationConstant", clSetProgramSpecializationConstant);
  cl_uint id = atoi(word());
  SHOW(set(program, id, sizeof(int), &(int){atoi(word())}));
}

/* Reads and changes a variable of `variables.cl`, where the driver has Intel's function for that. */
static void change_variable(void) {
  cl_program program = program_slot()->handle;
  cl_int (*locate)(cl_device_id, cl_program, const char *, size_t *, int **) =
      clGetExtensionFunctionAddressForPlatform(platform, "clGetDeviceGlobalVariablePointerINTEL");
  int *launches = NULL;
  if (locate)
    SHOW(locate(devices[0], program, "launches", NULL, &launches));
  if (launches)
    SHOW(launches[3] += 2);
}

static cl_program to_build(int is_object) {
  struct slot *slot = program_slot();
  slot->is_object |= is_object;
  for (cl_uint i = 0; is_intel && slot->handle && i < device_count; i++) {
    cl_build_status status = CL_BUILD_NONE;
    clGetProgramBuildInfo(slot->handle, devices[i], CL_PROGRAM_BUILD_STATUS, sizeof status, &status, NULL);
    if (status == CL_BUILD_ERROR)
      return NULL;
  }
  return slot->builds++ && is_rusticl && has_cloned ? NULL : slot->handle;
}

static void build(void) {
  cl_program program = to_build(0);
  struct list list = device_list();
  struct notice n = notice();
  report_build(clBuildProgram(program, list.count, list.pointer, options(), n.function, n.data), n);
}

static void compile(void) {
  cl_program program = to_build(1);
  struct list list = device_list();
  struct notice n = notice();
  const char *text = options(), *name = word();
  cl_program header = *name ? program_slot()->handle : NULL;
  report_build(clCompileProgram(program, list.count, list.pointer, text, *name != 0, *name ? &header : NULL,
                                *name ? &name : NULL, n.function, n.data), n);
}

static void link_parts(void) {
  struct slot *slot = program_slot();
  struct list list = device_list();
  struct notice n = notice();
  const char *text = options();
  cl_program parts[SLOTS];
  cl_uint count = 0;
  while (rest)
    parts[count++] = program_slot()->handle;
  cl_int status;
  cl_program program = clLinkProgram(context, list.count, list.pointer, text, count, count ? parts : NULL,
                                     n.function, n.data, &status);
  report_build(status, n);
  fill(slot, program, status);
  slot->builds = 1;
}

/* A program from another's binaries, if that has one for each device. */
static void reload(void) {
  struct slot *slot = program_slot();
  cl_program from = program_slot()->handle;
  size_t sizes[4] = {0}, size = 0;
  ASK(SIZES, CL_PROGRAM_BINARY_SIZES, clGetProgramInfo, from);
  if (clGetProgramInfo(from, CL_PROGRAM_BINARY_SIZES, sizeof sizes, sizes, &size) || size != device_count * sizeof size)
    return;
  unsigned char *binaries[4];
  int has_all = 1;
  for (cl_uint i = 0; i < device_count; i++)
    binaries[i] = malloc(sizes[i]), has_all &= sizes[i] > 0;
  if (has_all && !clGetProgramInfo(from, CL_PROGRAM_BINARIES, device_count * sizeof *binaries, binaries, NULL)) {
    cl_int status;
    cl_program program = clCreateProgramWithBinary(context, device_count, devices, sizes,
                                                   (const unsigned char **)binaries, NULL, &status);
    fill(slot, program, status);
    slot->is_loaded = 1;
  }
  for (cl_uint i = 0; i < device_count; i++)
    free(binaries[i]);
}

static void ask_program(void) {
  struct slot *slot = program_slot();
  cl_program program = slot->handle;
  ASK(NUMBERS, CL_PROGRAM_REFERENCE_COUNT, clGetProgramInfo, program);
  ASK(HANDLES, CL_PROGRAM_CONTEXT, clGetProgramInfo, program);
  ASK(NUMBERS, CL_PROGRAM_NUM_DEVICES, clGetProgramInfo, program);
  ASK(HANDLES, CL_PROGRAM_DEVICES, clGetProgramInfo, program);
  ASK(TEXT, CL_PROGRAM_SOURCE, clGetProgramInfo, program);
  ASK(LENGTH, CL_PROGRAM_IL, clGetProgramInfo, program);
  ASK(NUMBERS, CL_PROGRAM_SCOPE_GLOBAL_CTORS_PRESENT, clGetProgramInfo, program);
  if (is_rusticl && slot->builds > 1)
    return;
  ASK(NUMBERS, CL_PROGRAM_NUM_KERNELS, clGetProgramInfo, program);
  ASK(is_rusticl ? LENGTH : TEXT, CL_PROGRAM_KERNEL_NAMES, clGetProgramInfo, program);
}

static void ask_build(void) {
  struct slot *slot = program_slot();
  cl_program program = slot->handle;
  cl_device_id device = known[atoi(word())];
  ASK(NUMBERS, CL_PROGRAM_BUILD_STATUS, clGetProgramBuildInfo, program, device);
  ASK(TEXT, CL_PROGRAM_BUILD_OPTIONS, clGetProgramBuildInfo, program, device);
  /* PoCL gives a binary the log of its source, if its own cache still has that. */
  if (!slot->is_loaded)
    ASK(LOG, CL_PROGRAM_BUILD_LOG, clGetProgramBuildInfo, program, device);
  ASK(NUMBERS, CL_PROGRAM_BINARY_TYPE, clGetProgramBuildInfo, program, device);
  ASK(NUMBERS, CL_PROGRAM_BUILD_GLOBAL_VARIABLE_TOTAL_SIZE, clGetProgramBuildInfo, program, device);
}

static void ask_kernel(void) {
  cl_kernel kernel = kernel_slot()->handle;
  struct list list = device_list();
  cl_device_id device = list.count ? *list.pointer : NULL;
  ASK(TEXT, CL_KERNEL_FUNCTION_NAME, clGetKernelInfo, kernel);
  ASK(NUMBERS, CL_KERNEL_NUM_ARGS, clGetKernelInfo, kernel);
  ASK(NUMBERS, CL_KERNEL_REFERENCE_COUNT, clGetKernelInfo, kernel);
  ASK(HANDLES, CL_KERNEL_CONTEXT, clGetKernelInfo, kernel);
  ASK(HANDLES, CL_KERNEL_PROGRAM, clGetKernelInfo, kernel);
  ASK(TEXT, CL_KERNEL_ATTRIBUTES, clGetKernelInfo, kernel);
  ASK(NUMBERS, CL_KERNEL_WORK_GROUP_SIZE, clGetKernelWorkGroupInfo, kernel, device);
  ASK(NUMBERS, CL_KERNEL_COMPILE_WORK_GROUP_SIZE, clGetKernelWorkGroupInfo, kernel, device);
  ASK(NUMBERS, CL_KERNEL_LOCAL_MEM_SIZE, clGetKernelWorkGroupInfo, kernel, device);
  ASK(NUMBERS, CL_KERNEL_PRIVATE_MEM_SIZE, clGetKernelWorkGroupInfo, kernel, device);
  ASK(NUMBERS, CL_KERNEL_PREFERRED_WORK_GROUP_SIZE_MULTIPLE, clGetKernelWorkGroupInfo, kernel, device);
  cl_uint count = 3;
  if (is_intel && kernel)
    OK(clGetKernelInfo(kernel, CL_KERNEL_NUM_ARGS, sizeof count, &count, NULL));
  for (cl_uint index = 0; index < count; index++) {
    ASK(TEXT, CL_KERNEL_ARG_NAME, clGetKernelArgInfo, kernel, index);
    ASK(TEXT, CL_KERNEL_ARG_TYPE_NAME, clGetKernelArgInfo, kernel, index);
    ASK(NUMBERS, CL_KERNEL_ARG_ADDRESS_QUALIFIER, clGetKernelArgInfo, kernel, index);
    ASK(NUMBERS, CL_KERNEL_ARG_ACCESS_QUALIFIER, clGetKernelArgInfo, kernel, index);
    ASK(NUMBERS, CL_KERNEL_ARG_TYPE_QUALIFIER, clGetKernelArgInfo, kernel, index);
  }
}

static void ask_il(void) { ASK(TEXT, CL_DEVICE_IL_VERSION, clGetDeviceInfo, known[0]); }

static void ask_context(void) { ASK(NUMBERS, CL_CONTEXT_REFERENCE_COUNT, clGetContextInfo, context); }

static void make_kernel(void) {
  struct slot *slot = kernel_slot();
  struct slot *from = program_slot();
  /* Rusticl 22 makes a kernel of an object that was once built. It has arguments only if some
     other build has left the same code in the driver's cache. */
  cl_program program = is_rusticl && from->is_object && from->builds > 1 ? NULL : from->handle;
  cl_int status;
  cl_kernel kernel = clCreateKernel(program, rest, &status);
  fill(slot, kernel, status);
}

static int by_name(const void *a, const void *b) {
  char names[2][64];
  OK(clGetKernelInfo(*(cl_kernel *)a, CL_KERNEL_FUNCTION_NAME, 64, names[0], NULL));
  OK(clGetKernelInfo(*(cl_kernel *)b, CL_KERNEL_FUNCTION_NAME, 64, names[1], NULL));
  return strcmp(names[0], names[1]);
}

/* Fills the first slots, as many as follow. */
static void make_kernels(void) {
  struct slot *slot = program_slot();
  cl_program program = slot->handle;
  if (is_rusticl && slot->builds > 1)
    return;
  cl_uint room = atoi(word()), count = 0;
  cl_kernel made[SLOTS];
  cl_int status = clCreateKernelsInProgram(program, room, room ? made : NULL, &count);
  printf("  status %d, count %u\n", status, status ? 0 : count);
  if (is_rusticl && !status && count <= room)
    qsort(made, count, sizeof *made, by_name);
  for (cl_uint i = 0; !status && i < room && i < count; i++)
    fill(kernels + i, made[i], status);
}

static void clone_kernel(void) {
  struct slot *slot = kernel_slot();
  cl_int status;
  cl_kernel kernel = clCloneKernel(kernel_slot()->handle, &status);
  fill(slot, kernel, status);
  has_cloned = 1;
}

static void retain(void) {
  int is_program = *word() == 'p';
  struct slot *slot = is_program ? program_slot() : kernel_slot();
  cl_int status = is_program ? clRetainProgram(slot->handle) : clRetainKernel(slot->handle);
  slot->references += status == CL_SUCCESS;
  SHOW(status);
}

static void release(void) {
  int is_program = *word() == 'p';
  struct slot *slot = is_program ? program_slot() : kernel_slot();
  SHOW(is_program ? clReleaseProgram(slot->handle) : clReleaseKernel(slot->handle));
  if (slot->handle && !--slot->references)
    slot->handle = NULL;
}

static cl_uint references_around(cl_kernel kernel) {
  cl_uint own, contexts;
  OK(clGetKernelInfo(kernel, CL_KERNEL_REFERENCE_COUNT, sizeof own, &own, NULL));
  OK(clGetContextInfo(context, CL_CONTEXT_REFERENCE_COUNT, sizeof contexts, &contexts, NULL));
  return own + contexts;
}

static void launch(void) {
  cl_kernel kernel = kernel_slot()->handle;
  cl_device_id device = known[atoi(word())];
  size_t global = 16, local = atoi(word());
  if (!kernel || !is_in_context(device))
    return;
  cl_uint before = references_around(kernel);
  int values[16] = {0};
  cl_command_queue queue = clCreateCommandQueue(context, device, 0, NULL);
  cl_mem out = clCreateBuffer(context, CL_MEM_COPY_HOST_PTR, sizeof values, values, NULL);
  SHOW(clSetKernelArg(kernel, 0, sizeof out, &out));
  SHOW(clSetKernelArg(kernel, 1, sizeof(int), &(int){5}));
  SHOW(clEnqueueNDRangeKernel(queue, kernel, 1, NULL, &global, &local, 0, NULL, NULL));
  OK(clEnqueueReadBuffer(queue, out, CL_TRUE, 0, sizeof values, values, 0, NULL, NULL));
  printf("  values %d %d %d\n", values[0], values[1], values[15]);
  OK(clFinish(queue));
  OK(clSetKernelArg(kernel, 0, sizeof out, NULL));
  OK(clReleaseMemObject(out));
  OK(clReleaseCommandQueue(queue));
  /* The driver's threads let go of a launch a moment after it has ended. */
  for (int tries = 0; tries < 2000 && references_around(kernel) != before; tries++)
    usleep(100);
}

static void end(void) {
  for (int i = 0; i < SLOTS; i++)
    empty(programs + i), empty(kernels + i);
  ask_context();
  OK(clReleaseContext(context));
  puts("ended");
}

static void serve(char **arguments) {
  static const struct {
    const char *name;
    void (*run)(void);
  } calls[] = {{"context", open_context},    {"create", create},        {"build", build},
               {"compile", compile},         {"link", link_parts},      {"reload", reload},
               {"ask-program", ask_program}, {"ask-build", ask_build},  {"ask-kernel", ask_kernel},
               {"ask-context", ask_context}, {"kernel", make_kernel},   {"kernels", make_kernels},
               {"clone", clone_kernel},      {"retain", retain},        {"release", release},
               {"launch", launch},           {"create-il", create_il},  {"constant", set_constant},
               {"variable", change_variable}, {"ask-il", ask_il},       {"end", end}};
  const cl_device_partition_property halves[] = {CL_DEVICE_PARTITION_BY_COUNTS, 1, 1, 0, 0};
  known[0] = devices[0], known[1] = devices[device_count - 1];
  OK(clGetPlatformIDs(1, &platform, NULL));
  OK(clGetPlatformInfo(platform, CL_PLATFORM_NAME, sizeof answer, answer, NULL));
  is_rusticl = !strcmp(answer, "rusticl"), is_intel = !strcmp(answer, "Intel(R) OpenCL");
  cl_uint most = 0;
  clGetDeviceInfo(known[0], CL_DEVICE_PARTITION_MAX_SUB_DEVICES, sizeof most, &most, NULL);
  if (most < 2 || clCreateSubDevices(known[0], halves, 2, known + 2, NULL) != CL_SUCCESS)
    known[2] = known[3] = known[0];
  OK(clReleaseContext(context));
  for (char line[4096]; fgets(line, sizeof line, stdin);) {
    printf("%s", line);
    rest = strtok(line, "\n");
    size_t index = 0;
    for (char *name = word(); strcmp(calls[index].name, name);)
      NEED(++index < COUNT(calls));
    /* A hang ends the process, as a crash does. */
    alarm(atoi(arguments[0])), calls[index].run(), alarm(0);
  }
}

/* The one argument is the seconds that a call may take. */
int main(int argc, char **argv) { return play(&(struct scenario){"", serve}, 1, (char *[]){"", "", argv[1]}); }
