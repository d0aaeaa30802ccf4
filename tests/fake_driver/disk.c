// For LD_PRELOAD: a file system that misbehaves under CLSTASH_DIR, and nowhere else.
//
//   FAKE_NO_LOCKS=1       locking fails, as on some NFS mounts
//   FAKE_FREE_BYTES=N     the disk is full after N more bytes
//   FAKE_LARGEST_WRITE=N  it has no room for a write of more than N bytes
//   FAKE_KILL_AT=N        the process is killed at its Nth change; in a write, part of the way in
//   FAKE_STOP_AT=N        it is stopped there instead
//   FAKE_STOP_AT_ENTRY=1  it is stopped as soon as an entry that it wrote is in place

#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#define REAL(name) ((__typeof__(name) *)dlsym(RTLD_NEXT, #name))

static int in_cache(const char *path) {
    const char *root = getenv("CLSTASH_DIR");
    return root && *root && !strncmp(path, root, strlen(root));
}

static int is_cache_file(int fd) {
    char link[64], path[PATH_MAX] = "";
    // The threads of clstash have descriptors of their own.
    snprintf(link, sizeof link, "/proc/thread-self/fd/%d", fd);
    return readlink(link, path, sizeof path - 1) > 0 && in_cache(path);
}

static long setting(const char *name) {
    const char *value = getenv(name);
    return value ? atol(value) : -1;
}

// Counts a change, and returns the signal that is due at it, if any.
static int signal_due(void) {
    static atomic_long changes;
    long change = ++changes;
    if (change == setting("FAKE_KILL_AT")) return SIGKILL;
    return change == setting("FAKE_STOP_AT") ? SIGSTOP : 0;
}

static void before_change(const char *path) {
    int signal = in_cache(path) ? signal_due() : 0;
    if (signal) raise(signal);
}

int open64(const char *path, int flags, ...) {
    va_list rest;
    va_start(rest, flags);
    mode_t mode = va_arg(rest, mode_t);
    va_end(rest);
    if ((flags & O_ACCMODE) != O_RDONLY) before_change(path);
    return REAL(open64)(path, flags, mode);
}

int mkdir(const char *path, mode_t mode) {
    before_change(path);
    return REAL(mkdir)(path, mode);
}

int rmdir(const char *path) {
    before_change(path);
    return REAL(rmdir)(path);
}

int unlink(const char *path) {
    before_change(path);
    return REAL(unlink)(path);
}

int rename(const char *from, const char *to) {
    before_change(to);
    int result = REAL(rename)(from, to);
    if (!result && getenv("FAKE_STOP_AT_ENTRY") && in_cache(to) && strstr(to, "/entries/"))
        raise(SIGSTOP);
    return result;
}

int flock(int fd, int operation) {
    if (!getenv("FAKE_NO_LOCKS") || !is_cache_file(fd)) return REAL(flock)(fd, operation);
    errno = ENOLCK;
    return -1;
}

ssize_t write(int fd, const void *bytes, size_t count) {
    static atomic_long used;
    if (!count || !is_cache_file(fd)) return REAL(write)(fd, bytes, count);
    int signal = signal_due();
    if (signal == SIGKILL) REAL(write)(fd, bytes, (size_t)getpid() * 2654435761u % count);
    if (signal) raise(signal);
    long largest = setting("FAKE_LARGEST_WRITE");
    if (largest >= 0 && count > (size_t)largest) {
        errno = ENOSPC;
        return -1;
    }
    long space = setting("FAKE_FREE_BYTES");
    if (space >= 0) {
        long left = space - atomic_fetch_add(&used, count);
        if (left <= 0) {
            errno = ENOSPC;
            return -1;
        }
        if (count > (size_t)left) count = left;
    }
    ssize_t written = REAL(write)(fd, bytes, count);
    // What follows a write, such as a rename, may bypass the C library.
    if ((signal = signal_due())) raise(signal);
    return written;
}
