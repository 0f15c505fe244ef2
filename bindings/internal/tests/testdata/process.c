/* Tests of how the library shares a process: its environment, signals and forks. */
#include "check.h"

#include <signal.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

static void settings_are_read_at_each_start(void) {
  tagwireComm_t comm;
  CHECK(!setenv("TAGWIRE_LANES", "pigeon", 1));
  FAILS(tagwireCommInit(&comm, NULL), tagwireOtherError, "pigeon");
  CHECK(!unsetenv("TAGWIRE_LANES"));
  OK(tagwireCommInit(&comm, NULL));
  OK(tagwireCommDestroy(comm, NULL));
}

static volatile sig_atomic_t handled;

static void use_much_stack(int number) {
  volatile char bytes[12 << 10];
  for (size_t i = 0; i < sizeof bytes; i++) bytes[i] = (char)number;
  handled++;
}

static void handlers_run_during_calls(void) {
  tagwireComm_t comm;
  CHECK(signal(SIGALRM, use_much_stack) != SIG_ERR);
  OK(tagwireCommInit(&comm, NULL));
  struct itimerval often = {{0, 200}, {0, 200}}, never = {0};
  CHECK(!setitimer(ITIMER_REAL, &often, NULL));
  for (int i = 0; handled < 500; i++) {
    int in = -1;
    OK(tagwireSend(&i, 1, tagwireInt32, 0, 0, comm, HOST, NULL));
    OK(tagwireRecv(&in, 1, tagwireInt32, 0, 0, NULL, comm, HOST, NULL));
    CHECK(in == i);
  }
  CHECK(!setitimer(ITIMER_REAL, &never, NULL));
  OK(tagwireCommDestroy(comm, NULL));
}

static void blocked_signals_wait_for_the_host(void) {
  tagwireComm_t comm;
  sigset_t set;
  int number;
  OK(tagwireCommInit(&comm, NULL));
  sigemptyset(&set);
  sigaddset(&set, SIGTERM);
  CHECK(!pthread_sigmask(SIG_BLOCK, &set, NULL) && !kill(getpid(), SIGTERM));
  OK(tagwireCommDestroy(comm, NULL));
  CHECK(!sigwait(&set, &number) && number == SIGTERM);
}

static char *page;

static void open_page(int number) {
  (void)number;
  mprotect(page, 1, PROT_READ | PROT_WRITE);
}

static void the_hosts_faults_reach_its_handler(void) {
  tagwireComm_t comm;
  page = mmap(NULL, 1, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  OK(tagwireCommInit(&comm, NULL));
  CHECK(signal(SIGSEGV, open_page) != SIG_ERR);
  *(volatile char *)page = 1;
  OK(tagwireCommDestroy(comm, NULL));
}

static void a_forked_child_gets_errors(void) {
  tagwireComm_t comm, other;
  void *memory;
  int status;
  OK(tagwireCommInit(&comm, NULL));
  pid_t child = fork();
  if (child == 0) {
    FAILS(tagwireBarrier(comm, NULL), tagwireInvalidUsage, "forked");
    FAILS(tagwireCommInit(&other, NULL), tagwireInvalidUsage, "forked");
    FAILS(tagwireMemAlloc(&memory, 1), tagwireInvalidUsage, "forked");
    FAILS(tagwireCommAbort(comm, NULL), tagwireInvalidUsage, "forked");
    _exit(0);
  }
  CHECK(waitpid(child, &status, 0) == child && status == 0);
  OK(tagwireBarrier(comm, NULL));
  OK(tagwireCommDestroy(comm, NULL));
}

/* It is rank 2. It forks a child that lasts until its input ends, and dies. */
static void forking_rank(void) {
  tagwireUniqueId id;
  tagwireComm_t comm;
  CHECK(read(0, &id, sizeof id) == sizeof id);
  OK(tagwireCommInitRank(&comm, 3, id, 2, NULL));
  OK(tagwireBarrier(comm, NULL));
  OK(tagwireBarrier(comm, NULL));
  if (fork() == 0) _exit((int)read(0, &id, 1));
  raise(SIGKILL);
}

static void a_death_is_seen_though_a_child_lives(void) {
  tagwireUniqueId id;
  tagwireComm_t comms[2], shrunk[2];
  tagwireRequest_t request;
  int input[2], failed[3], count;
  pid_t rank;
  posix_spawn_file_actions_t actions;
  CHECK(!setenv("TAGWIRE_LIVENESS", "off", 1)); /* so only its sockets can tell */
  OK(tagwireGetUniqueId(&id));
  CHECK(!pipe(input) && write(input[1], &id, sizeof id) == sizeof id);
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, input[0], 0);
  posix_spawn_file_actions_addclose(&actions, input[1]);
  CHECK(!posix_spawn(&rank, "/proc/self/exe", &actions, NULL, (char *[]){"process", "forking_rank", NULL}, environ));
  posix_spawn_file_actions_destroy(&actions);

  OK(tagwireGroupStart());
  for (int r = 0; r < 2; r++) OK(tagwireCommInitRank(&comms[r], 3, id, r, NULL));
  OK(tagwireGroupEnd());
  OK(tagwireGroupStart());
  for (int r = 0; r < 4; r++) OK(tagwireBarrier(comms[r % 2], NULL));
  (void)tagwireGroupEnd(); /* the death may interrupt the second barrier */
  CHECK(waitpid(rank, NULL, 0) == rank);

  OK(tagwireRecv(NULL, 0, tagwireUint8, 2, 0, NULL, comms[0], HOST, &request));
  FAILS(tagwireWait(request, 60), tagwirePeerFailed, "rank 2");
  CHECK(tagwireGetLastErrorRank() == 2);
  OK(tagwireGroupStart());
  for (int r = 0; r < 2; r++) OK(tagwireCommShrink(comms[r], &shrunk[r], NULL));
  OK(tagwireGroupEnd());
  OK(tagwireCommFailedRanks(comms[0], failed, &count));
  CHECK(count == 1 && failed[0] == 2);
  for (int r = 0; r < 2; r++) {
    OK(tagwireCommCount(shrunk[r], &count));
    CHECK(count == 2);
    OK(tagwireCommAbort(comms[r], NULL));
    OK(tagwireCommDestroy(shrunk[r], NULL));
  }
}

int main(int argc, char **argv) {
  if (argc > 1 && !strcmp(argv[1], "forking_rank")) forking_rank();
  const test_case cases[] = {
      CASE(settings_are_read_at_each_start),    CASE(handlers_run_during_calls),
      CASE(blocked_signals_wait_for_the_host),  CASE(the_hosts_faults_reach_its_handler),
      CASE(a_forked_child_gets_errors),         CASE(a_death_is_seen_though_a_child_lives),
  };
  return run_case(cases, LEN(cases), argc > 1 ? argv[1] : NULL);
}
