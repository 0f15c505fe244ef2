/* Tests of windows. */
#include "check.h"

static void transfers_of_rank(tagwireComm_t comm, int r) {
  tagwireWin_t win;
  tagwireRequest_t requests[3];
  void *local;
  size_t count;
  int next = (r + 1) % 3, got[4];
  OK(tagwireWinCreate(comm, 4 + r, tagwireInt32, &win, NULL));
  OK(tagwireWinLocal(win, &local, &count));
  CHECK(count == 4u + r);
  OK(tagwireWinCount(win, next, &count));
  CHECK(count == 4u + next);

  int minus = -r, ten = 10;
  OK(tagwirePut(&r, 1, tagwireInt32, next, 0, win, &requests[0]));
  OK(tagwireAccumulate(&minus, 1, tagwireInt32, tagwireReplace, next, 1, win, &requests[1]));
  OK(tagwireWinFlush(win, next, &requests[2]));
  OK(tagwireWaitAll(requests, 3, TAGWIRE_FOREVER));
  OK(tagwirePut(&ten, 1, tagwireInt32, next, 2, win, NULL));
  for (int peer = 0; peer < 3; peer++) OK(tagwireAccumulate(&r, 1, tagwireInt32, tagwireSum, peer, 3, win, NULL));
  OK(tagwireWinFlushAll(win, NULL));
  OK(tagwireWinFence(win, NULL));
  HOLDS(local, (r + 2) % 3, -((r + 2) % 3), 10, 3);
  OK(tagwireGet(got, 1, tagwireInt32, next, 0, win, NULL));
  OK(tagwireGet(got + 1, 3, tagwireInt32, next, 1, win, &requests[0]));
  OK(tagwireWait(requests[0], TAGWIRE_FOREVER));
  HOLDS(got, r, -r, 10, 3);
  OK(tagwireWinFence(win, NULL));

  OK(tagwirePutSignal(&next, 1, tagwireInt32, next, 0, TAGWIRE_WIN_SIGNALS - 1, win, NULL));
  OK(tagwireWaitSignal(TAGWIRE_WIN_SIGNALS - 1, 1, &count, win, NULL));
  CHECK(count == 1);
  HOLDS(local, r);
  OK(tagwireWinDestroy(win, NULL));
}

static void transfers(void) { three_ranks(transfers_of_rank); }

#define CHECK_ATOMICS(T, type)                                                          \
  do {                                                                                  \
    tagwireWin_t win;                                                                   \
    tagwireRequest_t request;                                                           \
    T five = 5, seven = 7, old = 5;                                                     \
    OK(tagwireWinCreate(comm, 3, type, &win, NULL));                                    \
    OK(tagwireFetchAndOp(&old, &old, type, tagwireSum, 1, r, win, NULL));               \
    CHECK(old == 0);                                                                    \
    OK(tagwireCompareAndSwap(&seven, &seven, &old, type, 1, r, win, NULL));             \
    CHECK(old == 5);                                                                    \
    OK(tagwireCompareAndSwap(&five, &seven, &old, type, 1, r, win, &request));          \
    OK(tagwireWait(request, TAGWIRE_FOREVER));                                          \
    CHECK(old == 5);                                                                    \
    OK(tagwireAtomicLoad(&old, type, 1, r, win, NULL));                                 \
    CHECK(old == 7);                                                                    \
    OK(tagwireWinDestroy(win, NULL));                                                   \
  } while (0)

static void atomics_of_rank(tagwireComm_t comm, int r) {
  CHECK_ATOMICS(int, tagwireInt32);
  CHECK_ATOMICS(unsigned, tagwireUint32);
  CHECK_ATOMICS(long long, tagwireInt64);
  CHECK_ATOMICS(unsigned long long, tagwireUint64);
  CHECK_ATOMICS(float, tagwireFloat32);
  CHECK_ATOMICS(double, tagwireFloat64);
}

static void atomics(void) { three_ranks(atomics_of_rank); }

/* One thread drives both ranks, and their parts outlast the communicator. */
static void window_in_groups(void) {
  tagwireComm_t comms[2];
  tagwireWin_t wins[2];
  const int values[] = {10, 11};
  OK(tagwireCommInitAll(comms, 2, NULL));
  OK(tagwireGroupStart());
  for (int r = 0; r < 2; r++) OK(tagwireWinCreate(comms[r], 1, tagwireInt32, &wins[r], NULL));
  OK(tagwireGroupEnd());
  OK(tagwireGroupStart());
  for (int r = 0; r < 2; r++) {
    OK(tagwirePut(&values[r], 1, tagwireInt32, 1 - r, 0, wins[r], NULL));
    OK(tagwireWinFence(wins[r], NULL));
  }
  OK(tagwireGroupEnd());
  for (int r = 0; r < 2; r++) {
    void *local;
    size_t count;
    OK(tagwireCommDestroy(comms[r], NULL));
    FAILS(tagwirePut(values, 1, tagwireInt32, r, 0, wins[r], NULL), tagwireInvalidUsage, "communicator is closed");
    OK(tagwireWinLocal(wins[r], &local, &count));
    HOLDS(local, values[1 - r]);
    OK(tagwireWinDestroy(wins[r], NULL));
  }
}

static void bad_windows(void) {
  const tagwireResult_t bad = tagwireInvalidArgument;
  tagwireComm_t comm;
  tagwireWin_t win, bytes;
  tagwireRequest_t request;
  size_t count;
  int n = 0;
  OK(tagwireCommInitAll(&comm, 1, NULL));
  FAILS(tagwireWinCreate(comm, 1, tagwireInt32, NULL, NULL), bad, "is NULL");
  FAILS(tagwireWinCreate(comm, 1, 0, &win, NULL), bad, "not a data type");
  OK(tagwireWinCreate(comm, 1, tagwireInt32, &win, NULL));
  OK(tagwireWinCreate(comm, 1, tagwireUint8, &bytes, NULL));
  FAILS(tagwirePut(NULL, 1, tagwireInt32, 0, 0, win, NULL), bad, "buff is NULL");
  FAILS(tagwirePut(&n, 1, tagwireFloat32, 0, 0, win, NULL), bad, "data type 11");
  FAILS(tagwireGet(&n, 1, tagwireInt32, 0, (size_t)-1, win, NULL), bad, "offset -1");
  FAILS(tagwireGet(&n, 1, tagwireInt32, 1, 0, win, NULL), bad, "rank 1 is out of range");
  FAILS(tagwireWinCount(win, 1, &count), bad, "rank 1 is out of range");
  FAILS(tagwireWinLocal(win, NULL, &count), bad, "is NULL");
  FAILS(tagwireAccumulate(&n, 1, tagwireInt32, tagwireAvg, 0, 0, win, NULL), bad, "not for windows");
  FAILS(tagwireFetchAndOp(&n, NULL, tagwireInt32, tagwireSum, 0, 0, win, NULL), bad, "is NULL");
  FAILS(tagwireCompareAndSwap(NULL, &n, &n, tagwireInt32, 0, 0, win, NULL), bad, "an operand is NULL");
  FAILS(tagwireAtomicLoad(&n, tagwireUint8, 0, 0, bytes, NULL), bad, "the window has uint8");
  FAILS(tagwireWinFence((tagwireWin_t)comm, NULL), tagwireInvalidUsage, "never was one");
  OK(tagwireWaitSignal(0, 1, NULL, win, &request));
  FAILS(tagwireWait(request, 0), tagwireTimeout, "has not reached 1");
  OK(tagwireWinDestroy(win, NULL));
  FAILS(tagwireWinDestroy(win, NULL), tagwireInvalidUsage, "released");
  OK(tagwireWinDestroy(bytes, NULL));
  FAILS(tagwireWinCreate(comm, (size_t)-1, tagwireInt32, &win, NULL), bad, "-1 elements");
  OK(tagwireCommDestroy(comm, NULL));
}

int main(int argc, char **argv) {
  const test_case cases[] = {CASE(transfers), CASE(atomics), CASE(window_in_groups), CASE(bad_windows)};
  return run_case(cases, LEN(cases), argc > 1 ? argv[1] : NULL);
}
