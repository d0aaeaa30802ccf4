/* A layer that gives the real driver beneath it some extension functions that no driver has. */

#include "../../support/layer.h"

static long kernels_in(cl_program program) {
  size_t count;
  cl_int status = next.clGetProgramInfo(program, CL_PROGRAM_NUM_KERNELS, sizeof count, &count, NULL);
  return status ? status : (long)count;
}

/* The program comes on the stack, between floats. */
static long count(double scale, int a, int b, int c, int d, int e, int f, int g, int h, cl_program program, float more) {
  return kernels_in(program) * 1000 + scale * (a + b + c + d + e + f + g + h) + more;
}

static long count_in_list(const cl_program *list) { return kernels_in(*list); }

static cl_program owner_of(cl_kernel kernel) {
  cl_program owner = NULL;
  next.clGetKernelInfo(kernel, CL_KERNEL_PROGRAM, sizeof owner, &owner, NULL);
  return owner;
}

static int is_same(cl_program one, cl_program other) { return one == other; }

static void *look_up(cl_platform_id platform, const char *name) {
  const struct {
    const char *name;
    void *function;
  } all[] = {{"clCountKernelsTEST", count},      {"clCountKernelsInListTEST", count_in_list},
             {"clGetKernelOwnerTEST", owner_of}, {"clIsSameProgramTEST", is_same},
             {"clHostMemAllocINTEL", is_same},   {"clCreateKernel", next.clCreateKernel}};
  for (size_t i = 0; i < sizeof all / sizeof *all; i++)
    if (!strcmp(name, all[i].name))
      return all[i].function;
  return next.clGetExtensionFunctionAddressForPlatform(platform, name);
}

static void intercept(struct _cl_icd_dispatch *ours) { ours->clGetExtensionFunctionAddressForPlatform = look_up; }
