/* Multiplies two matrices with CLBlast, checks the product, and prints its sum. */

#define CL_TARGET_OPENCL_VERSION 120
#include <clblast_c.h>
#include <stdio.h>

enum { N = 128 };
static float a[N * N], b[N * N], c[N * N];

static int fail(const char *why) { return fprintf(stderr, "sgemm: %s\n", why), 1; }

int main(void) {
  cl_platform_id platform;
  cl_device_id device;
  if (clGetPlatformIDs(1, &platform, NULL) || clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, NULL))
    return fail("no OpenCL device");
  cl_context context = clCreateContext(NULL, 1, &device, NULL, NULL, NULL);
  cl_command_queue queue = clCreateCommandQueue(context, device, 0, NULL);

  /* Small whole numbers, so that the product is exact in any order. */
  for (int i = 0; i < N * N; i++)
    a[i] = i % 7, b[i] = i % 5 - 1;
  cl_mem on_a = clCreateBuffer(context, CL_MEM_COPY_HOST_PTR, sizeof a, a, NULL);
  cl_mem on_b = clCreateBuffer(context, CL_MEM_COPY_HOST_PTR, sizeof b, b, NULL);
  cl_mem on_c = clCreateBuffer(context, CL_MEM_COPY_HOST_PTR, sizeof c, c, NULL);
  if (CLBlastSgemm(CLBlastLayoutRowMajor, CLBlastTransposeNo, CLBlastTransposeNo, N, N, N, 1, on_a, 0, N, on_b, 0, N,
                   0, on_c, 0, N, &queue, NULL) ||
      clEnqueueReadBuffer(queue, on_c, CL_TRUE, 0, sizeof c, c, 0, NULL, NULL))
    return fail("the multiplication failed");

  double sum = 0;
  for (int row = 0; row < N; row++) {
    float wanted[N] = {0};
    for (int k = 0; k < N; k++)
      for (int column = 0; column < N; column++)
        wanted[column] += a[row * N + k] * b[k * N + column];
    for (int column = 0; column < N; column++) {
      if (c[row * N + column] != wanted[column])
        return fail("the product is wrong");
      sum += wanted[column];
    }
  }
  printf("%.0f\n", sum);
  clReleaseMemObject(on_a), clReleaseMemObject(on_b), clReleaseMemObject(on_c);
  clReleaseCommandQueue(queue);
  clReleaseContext(context);
}
