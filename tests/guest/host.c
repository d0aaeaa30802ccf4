/* Does to its own process what servers, daemons and plugin hosts do, around builds of the file
   that follows the scenario's name. */

#define _GNU_SOURCE
#include "../layer/apps/common.h"
#include <dlfcn.h>
#include <fcntl.h>
#include <glob.h>
#include <link.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

static char *text;

static void once(const char *options) {
  cl_program program = built(text, options);
  SHOW(value_of(program));
  OK(clReleaseProgram(program));
}

static atomic_int is_over;

static void *open_and_close(void *name) {
  while (!is_over) {
    void *plugin = dlopen(name, RTLD_NOW);
    NEED(plugin);
    dlclose(plugin);
  }
  return NULL;
}

static void plugins(char **arguments) {
  pthread_t threads[4];
  size_t count = 0;
  for (; arguments[count + 1]; count++)
    pthread_create(threads + count, NULL, open_and_close, arguments[count + 1]);
  once("");
  is_over = 1;
  while (count--)
    pthread_join(threads[count], NULL);
}

static int own_files[32];

/* Every number that anyone else held now names a file of the app's. */
static void take_descriptors(void) {
  closefrom(3);
  for (size_t i = 0; i < COUNT(own_files); i++) {
    char name[32];
    snprintf(name, sizeof name, "own-%zu", i);
    NEED((own_files[i] = open(name, O_RDWR | O_CREAT | O_TRUNC, 0600)) >= 0);
    NEED(!futimens(own_files[i], (struct timespec[2]){{1, 0}, {1, 0}}));
  }
}

static void check_descriptors(void) {
  size_t untouched = 0;
  struct stat now;
  for (size_t i = 0; i < COUNT(own_files); i++)
    untouched += !fstat(own_files[i], &now) && now.st_size == 0 && now.st_mtime == 1;
  SHOW(untouched);
}

static void descriptors(char **arguments) {
  cl_program first = built(text, "");
  take_descriptors();
  once("-DAGAIN");
  SHOW(value_of(first));
  OK(clReleaseProgram(first));
  check_descriptors();
}

static off_t size_of_entry(const char *entries) {
  char pattern[4096];
  glob_t found;
  struct stat entry;
  snprintf(pattern, sizeof pattern, "%s/*/*", entries);
  NEED(!glob(pattern, 0, NULL, &found) && !stat(found.gl_pathv[0], &entry));
  globfree(&found);
  return entry.st_size;
}

/* The same without a pause, from a launch until its code is in the entry. */
static void descriptors_always(char **arguments) {
  cl_program program = built(text, "");
  off_t unlaunched = size_of_entry(arguments[1]);
  SHOW(value_of(program));
  int disturbed = 0;
  for (alarm(120); size_of_entry(arguments[1]) == unlaunched;) {
    closefrom(3);
    for (int wanted = 3; wanted < 9; wanted++)
      disturbed += open("/dev/null", O_RDONLY) != wanted;
    for (int own = 3; own < 9; own++)
      disturbed += close(own) != 0;
  }
  SHOW(disturbed);
}

static void *build_slowly(void *unused) { return built(text, ""); }

/* The same, while another thread's build is held up by the file `gate`. */
static void descriptors_meanwhile(char **arguments) {
  pthread_t thread;
  void *program;
  pthread_create(&thread, NULL, build_slowly, NULL);
  NEED(getchar() == '\n');
  take_descriptors();
  NEED(!unlink("gate"));
  pthread_join(thread, &program);
  SHOW(value_of(program));
  check_descriptors();
}

static void show_signals(void) {
  sigset_t blocked, pending;
  pthread_sigmask(SIG_BLOCK, NULL, &blocked);
  sigpending(&pending);
  SHOW(sigisemptyset(&blocked));
  SHOW(sigismember(&pending, SIGPIPE));
}

static void lose_reader(void) {
  int ends[2];
  NEED(!pipe(ends) && dup2(ends[1], 2) == 2 && !close(ends[0]));
}

static void no_reader(char **arguments) { lose_reader(), once(""), show_signals(); }

/* A signal that the app holds back is still there for it afterwards. */
static void held_signal(char **arguments) {
  sigset_t set;
  sigemptyset(&set), sigaddset(&set, SIGPIPE);
  pthread_sigmask(SIG_BLOCK, &set, NULL);
  raise(SIGPIPE);
  no_reader(arguments);
}

/* No launch, since drivers write files for that. */
static void small_files(char **arguments) {
  NEED(freopen("errors", "w", stderr));
  NEED(!setrlimit(RLIMIT_FSIZE, &(struct rlimit){512, 512}));
  for (int i = 0; i < 20; i++) {
    cl_program program = built(text, "");
    SHOW(status_of(program));
    OK(clReleaseProgram(program));
  }
}

static void *on_thread(void *unused) { return once("-I ."), NULL; }

static void small_stack(char **arguments) {
  pthread_t thread;
  pthread_attr_t small;
  pthread_attr_init(&small);
  NEED(!pthread_attr_setstacksize(&small, atoi(arguments[1]) * 1024));
  NEED(!pthread_create(&thread, &small, on_thread, NULL));
  pthread_join(thread, NULL);
}

/* An app may block a signal at any time to wait for it, so no thread of ours may take one. */
static void threads(char **arguments) {
  cl_program program = built(text, "");
  SHOW(value_of(program));
  int ours = 0, taking = 0;
  glob_t found;
  NEED(!glob("/proc/self/task/*/status", 0, NULL, &found));
  for (size_t i = 0; i < found.gl_pathc; i++) {
    char status[4096] = "";
    int file = open(found.gl_pathv[i], O_RDONLY);
    if (read(file, status, sizeof status - 1) > 0 && strstr(status, "Name:\tclstash")) {
      unsigned long long blocked = strtoull(strstr(status, "SigBlk:") + 7, NULL, 16);
      ours++, taking += !(blocked >> (SIGTERM - 1) & blocked >> (SIGUSR1 - 1) & 1);
    }
  }
  SHOW(ours > 0);
  SHOW(taking);
}

static void moves(char **arguments) {
  cl_program program = built(text, "-I headers");
  NEED(!mkdir("gone", 0700) && !chdir("gone") && !rmdir("../gone"));
  SHOW(value_of(program));
  OK(clReleaseProgram(program));
  text = PROBE;
  once("-DVALUE=8");
}

static void edits_environment(char **arguments) {
  char *driver_cache = strdup(getenv("POCL_CACHE_DIR")), *path = strdup(getenv("PATH"));
  cl_program program = built(text, "");
  NEED(!clearenv() && !setenv("PATH", path, 1) && !setenv("POCL_CACHE_DIR", driver_cache, 1));
  NEED(!setenv("NOT_TEXT", "\xff", 1) && !putenv("=nameless"));
  SHOW(value_of(program));
  OK(clReleaseProgram(program));
  once("-DAGAIN");
}

/* Children end as they please while the parent builds, and it has no other children. */
static void *keep_building(void *unused) {
  while (!is_over)
    OK(clReleaseProgram(built(text, "")));
  return NULL;
}

static void forks(char **arguments) {
  pthread_t thread;
  int status;
  cl_program program = built(text, "");
  SHOW(value_of(program));
  pthread_create(&thread, NULL, keep_building, NULL);
  for (int i = 0; i < 10; i++) {
    /* A last release takes PoCL's compiler lock, which a fork during a build leaves held. */
    int is_last = i == 9;
    if (is_last)
      is_over = 1, pthread_join(thread, NULL);
    pid_t child = fork();
    if (child == 0) {
      alarm(120);
      cl_uint count;
      OK(clGetProgramInfo(program, CL_PROGRAM_NUM_DEVICES, sizeof count, &count, NULL));
      OK(is_last ? CL_SUCCESS : clRetainProgram(program));
      OK(clReleaseProgram(program));
      _exit(0);
    }
    NEED(wait(&status) == child && status == 0);
  }
  SHOW(wait(&status));
}

static void *keep_allocating(void *unused) {
  while (!is_over)
    OK(clReleaseMemObject(clCreateBuffer(context, 0, 4, NULL, NULL)));
  return NULL;
}

static int stop_at_first(struct dl_phdr_info *library, size_t size, void *unused) { return 1; }

/* A child lists its libraries whenever it throws, or loads one. */
static void forks_beside_buffers(char **arguments) {
  pthread_t thread;
  int status = 0;
  pthread_create(&thread, NULL, keep_allocating, NULL);
  for (int i = 0; i < 300 && status == 0; i++) {
    if (fork() == 0)
      alarm(20), _exit(!dl_iterate_phdr(stop_at_first, NULL));
    wait(&status);
  }
  is_over = 1, pthread_join(thread, NULL);
  SHOW(status);
}

/* Once a line comes, a thread of ours is waiting for the remote. The app then forks, and closes
   its output. It leaves only when its input ends. */
static void leaves_home(char **arguments) {
  alarm(120);
  cl_program program = built(text, "");
  SHOW(value_of(program));
  NEED(getchar() == '\n');
  int status, sockets = 0;
  if (fork() == 0) {
    struct stat own;
    for (int number = 3; number < 256; number++)
      sockets += !fstat(number, &own) && S_ISSOCK(own.st_mode);
    SHOW(sockets);
    exit(0);
  }
  wait(&status);
  SHOW(status);
  fclose(stdout);
  getchar();
  _exit(0);
}

static void plain(char **arguments) { once(""); }

static void unlaunched(char **arguments) { built(text, ""); }

static void sub_device(char **arguments) {
  const cl_device_partition_property one[] = {CL_DEVICE_PARTITION_BY_COUNTS, 1, 0, 0};
  OK(clCreateSubDevices(devices[0], one, 1, devices, NULL));
  NEED(context = clCreateContext(NULL, 1, devices, NULL, NULL, NULL));
  cl_program program = from_source(text);
  OK(clBuildProgram(program, 1, devices, "", NULL, NULL));
  SHOW(value_of(program));
  SHOW(status_of(program));
}

static void become_nobody(void) { NEED(geteuid() != 0 || (!setgid(65534) && !setuid(65534))); }

static void drops_late(char **arguments) { become_nobody(), once(""); }

int main(int argc, char **argv) {
  const struct scenario all[] = {
      {"plugins", plugins},         {"descriptors", descriptors},
      {"no-reader", no_reader},     {"descriptors-meanwhile", descriptors_meanwhile},
      {"held-signal", held_signal}, {"small-files", small_files},
      {"small-stack", small_stack}, {"threads", threads},
      {"moves", moves},             {"edits-environment", edits_environment},
      {"forks", forks},             {"plain", plain},
      {"drops-early", plain},       {"drops-late", drops_late},
      {"unlaunched", unlaunched},   {"descriptors-always", descriptors_always},
      {"sub-device", sub_device},   {"forks-beside-buffers", forks_beside_buffers},
      {"leaves-home", leaves_home}};
  size_t size;
  text = read_file(argv[2], &size);
  if (!strcmp(argv[1], "drops-early"))
    become_nobody();
  return play(all, COUNT(all), argv);
}
