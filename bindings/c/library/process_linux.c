/* This file keeps the Go runtime out of the way of the host program's signals and forks. */
#define _GNU_SOURCE
#include <dirent.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "library.h"

bool forked;

static atomic_int mark; /* see package nofork; zero until the first socket may exist */
static sigset_t loader_mask;

tagwireResult_t fail_after_fork(void) {
  return fail(tagwireInvalidUsage,
              "this process was forked from one that had loaded tagwire, and cannot use it: "
              "start it with exec, or load the library after the fork");
}

/* Replaces the library's sockets with /dev/null, so that peers see the parent's death at once.
 * It runs in a forked child, so it makes only system calls. */
static void drop_sockets(void) {
  int folder = open("/proc/self/fd", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
  int null = open("/dev/null", O_RDWR | O_CLOEXEC);
  _Alignas(struct dirent64) char entries[2048];
  for (long n; (n = syscall(SYS_getdents64, folder, entries, sizeof entries)) > 0;) {
    for (long at = 0; at < n;) {
      const struct dirent64 *entry = (const struct dirent64 *)&entries[at];
      int fd = atoi(entry->d_name);
      if (fcntl(fd, F_GETSIG) == mark && !(fcntl(fd, F_GETFL) & O_ASYNC)) dup3(null, fd, O_CLOEXEC);
      at += entry->d_reclen;
    }
  }
  close(null);
  close(folder);
}

static void in_child(void) {
  if (!forked && mark != 0) drop_sockets();
  forked = true;
}

/* Go's threads inherit the mask under which its runtime starts, which is between these two
 * constructors. With every signal blocked there, signals go to the host's own threads. Go
 * unblocks the few that it needs. */
__attribute__((constructor(101))) static void before_go_starts(void) {
  sigset_t all;
  sigfillset(&all);
  pthread_sigmask(SIG_BLOCK, &all, &loader_mask);
}

__attribute__((constructor)) static void after_go_starts(void) {
  pthread_sigmask(SIG_SETMASK, &loader_mask, NULL);
  pthread_atfork(NULL, NULL, in_child);
}

/* A thread that is inside the library runs on a Go stack, which has no room for a signal handler.
 * So the host's handlers are told to use the alternate stack that Go gives such a thread. */
void prepare_process(int socket_mark) {
  mark = socket_mark;
  for (int number = 1; number < NSIG; number++) {
    struct sigaction action;
    if (sigaction(number, NULL, &action) == 0 && action.sa_handler != SIG_DFL &&
        action.sa_handler != SIG_IGN && !(action.sa_flags & SA_ONSTACK)) {
      action.sa_flags |= SA_ONSTACK;
      sigaction(number, &action, NULL);
    }
  }
}

char **current_environment(void) { return environ; }
