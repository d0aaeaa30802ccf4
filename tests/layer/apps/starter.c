/* An app that builds several programs as it starts. Each argument is a step:

     NAME.cl    builds the file and prints the value of its probe
     NAME.link  the same, by a compile and a link
     NAME.spv   the same for a SPIR-V module
     NAME.idle  builds the file, and creates no kernel
     -OPTIONS   the options of the builds that follow
     wait       waits until its input has a line, or ends
     fill       takes nearly all of the device's memory, FILL_MIB mebibytes of it
     reserve    the same, but writes to none of it */

#include "common.h"

static cl_program from_file(const char *path, const char *options) {
  static char text[1 << 16];
  FILE *file = fopen(path, "rb");
  NEED(file);
  size_t size = fread(text, 1, sizeof text - 1, file);
  text[size] = 0;
  fclose(file);
  cl_program program = strstr(path, ".spv") ? clCreateProgramWithIL(context, text, size, NULL) : from_source(text);
  if (!strstr(path, ".link")) {
    OK(clBuildProgram(program, 0, NULL, options, NULL, NULL));
    return program;
  }
  OK(clCompileProgram(program, 0, NULL, options, 0, NULL, NULL, NULL, NULL));
  return clLinkProgram(context, 0, NULL, "", 1, &program, NULL, NULL, NULL);
}

static void fill(int writes) {
  cl_command_queue queue = clCreateCommandQueue(context, devices[0], 0, NULL);
  const size_t piece = 64 << 20;
  for (int left = atoi(getenv("FILL_MIB")); left >= 64; left -= 64) {
    cl_mem buffer = clCreateBuffer(context, 0, piece, NULL, NULL);
    NEED(buffer);
    if (writes)
      OK(clEnqueueFillBuffer(queue, buffer, &left, sizeof left, 0, piece, 0, NULL, NULL));
    OK(clFinish(queue));
  }
}

static void steps(char **arguments) {
  const char *options = "";
  for (; *arguments; arguments++)
    if (**arguments == '-')
      options = *arguments;
    else if (!strcmp(*arguments, "wait"))
      getchar();
    else if (!strcmp(*arguments, "fill") || !strcmp(*arguments, "reserve"))
      fill(**arguments == 'f');
    else if (strstr(*arguments, ".idle"))
      from_file(*arguments, options);
    else
      printf("%d\n", value_of(from_file(*arguments, options)));
}

int main(int argc, char **argv) {
  const struct scenario all[] = {{"steps", steps}};
  return argc > 1 ? play(all, COUNT(all), argv) : 2;
}
