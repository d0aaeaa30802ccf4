/* trim DRIVER FROM TO: copies one of PoCL's libraries of built-ins, without the functions that no
   sequence calls. It uses the LLVM that DRIVER links, so the result suits that driver. */

#include <dlfcn.h>
#include <string.h>

#define LLVM(function, ...) ((void *(*)())dlsym(driver, "LLVM" #function))(__VA_ARGS__)

enum { INTERNAL_LINKAGE = 8 };

int main(int count, char **arguments) {
  void *driver = dlopen(arguments[1], RTLD_LAZY), *file, *module;
  char *message;
  size_t length;
  if (!driver || (int)(size_t)LLVM(CreateMemoryBufferWithContentsOfFile, arguments[2], &file, &message) ||
      (int)(size_t)LLVM(ParseBitcode2, file, &module))
    return 1;
  for (void *function = LLVM(GetFirstFunction, module); function; function = LLVM(GetNextFunction, function)) {
    const char *name = LLVM(GetValueName2, function, &length);
    int is_kept = strstr(name, "get_global_") || strstr(name, "get_local_") || strstr(name, "barrier") ||
                  strstr(name, "printf");
    if (!is_kept && !(int)(size_t)LLVM(IsDeclaration, function))
      LLVM(SetLinkage, function, INTERNAL_LINKAGE);
  }
  for (void *table = LLVM(GetFirstGlobal, module); table; table = LLVM(GetNextGlobal, table))
    if (!(int)(size_t)LLVM(IsDeclaration, table))
      LLVM(SetLinkage, table, INTERNAL_LINKAGE);
  return LLVM(RunPasses, module, "globaldce", NULL, LLVM(CreatePassBuilderOptions)) ||
         (int)(size_t)LLVM(WriteBitcodeToFile, module, arguments[3]);
}
