/* Tests of what the calls do. */
#include "check.h"

#include <complex.h>
#include <stdbool.h>
#include <stdint.h>

static enum { BLOCKING, WITH_REQUEST, IF_SLOW } form;
static _Thread_local tagwireRequest_t request;

/* Makes a call on host memory, in the present form. */
#define DO(function, ...)                                                                      \
  do {                                                                                         \
    tagwireRequest_t *forms[] = {NULL, &request, TAGWIRE_IF_SLOW(&request)};                   \
    OK(function(__VA_ARGS__, HOST, forms[form]));                                              \
    CHECK(form != WITH_REQUEST || request);                                                    \
    if (form != BLOCKING && request) OK(tagwireWait(request, TAGWIRE_FOREVER));                \
  } while (0)

static void every_collective(tagwireComm_t comm, int r) {
  const tagwireDataType_t t = tagwireInt32;
  const size_t counts[] = {2, 0, 1};
  int in[] = {r + 1, 10 * (r + 1), 100 * (r + 1)}, out[6] = {0};
  OK(tagwireBarrier(comm, NULL));
  DO(tagwireAllReduce, in, out, 3, t, tagwireSum, comm);
  HOLDS(out, 6, 60, 600);
  DO(tagwireReduce, in, r == 1 ? out : NULL, 2, t, tagwireMax, 1, comm);
  if (r == 1) HOLDS(out, 3, 30);
  DO(tagwireScan, in, out, 1, t, tagwireProd, comm);
  HOLDS(out, ((int[]){1, 2, 6})[r]);
  DO(tagwireExScan, &in[1], out, 1, t, tagwireSum, comm);
  HOLDS(out, ((int[]){1, 10, 30})[r]);
  DO(tagwireReduceScatter, in, out, 1, t, tagwireSum, comm);
  HOLDS(out, ((int[]){6, 60, 600})[r]);
  DO(tagwireBroadcast, out, 1, t, 2, comm);
  HOLDS(out, 600);
  DO(tagwireAllGather, in, out, 2, t, comm);
  HOLDS(out, 1, 10, 2, 20, 3, 30);
  DO(tagwireAllToAll, in, out, 1, t, comm);
  int unit = ((int[]){1, 10, 100})[r];
  HOLDS(out, unit, 2 * unit, 3 * unit);
  DO(tagwireGather, &in[2], r == 0 ? out : NULL, 1, t, 0, comm);
  if (r == 0) HOLDS(out, 100, 200, 300);
  DO(tagwireScatter, r == 1 ? in : NULL, out, 1, t, 1, comm);
  HOLDS(out, 2 * unit);

  DO(tagwireReduceScatterV, in, counts, out, t, tagwireMin, comm);
  if (r == 0) HOLDS(out, 1, 10);
  if (r == 2) HOLDS(out, 100);
  DO(tagwireAllGatherV, in, out, counts, t, comm);
  HOLDS(out, 1, 10, 3);
  const size_t own[] = {counts[r], counts[r], counts[r]};
  DO(tagwireAllToAllV, in, counts, out, own, t, comm);
  if (r == 0) HOLDS(out, 1, 10, 2, 20, 3, 30);
  if (r == 2) HOLDS(out, 100, 200, 300);
  DO(tagwireGatherV, in, counts[r], r == 1 ? out : NULL, r == 1 ? counts : NULL, t, 1, comm);
  if (r == 1) HOLDS(out, 1, 10, 3);
  DO(tagwireScatterV, r == 1 ? in : NULL, r == 1 ? counts : NULL, out, counts[r], t, 1, comm);
  if (r == 0) HOLDS(out, 2, 20);
  if (r == 2) HOLDS(out, 200);
}

static void collectives(void) {
  for (form = BLOCKING; form <= IF_SLOW; form++) three_ranks(every_collective);
}

static void only_a_slow_call_gets_a_request(void) {
  tagwireComm_t comm;
  tagwireStatus_t status;
  int out = 7, in = 0;
  OK(tagwireCommInit(&comm, NULL));
  OK(tagwireAllReduce(&out, &out, 1, tagwireInt32, tagwireSum, comm, HOST, TAGWIRE_IF_SLOW(&request)));
  CHECK(request == NULL);
  OK(tagwireRecv(&in, 1, tagwireInt32, 0, 3, &status, comm, HOST, TAGWIRE_IF_SLOW(&request)));
  OK(tagwireSend(&out, 1, tagwireInt32, 0, 3, comm, HOST, NULL));
  OK(tagwireWait(request, TAGWIRE_FOREVER));
  CHECK(in == 7 && status.tag == 3);
  OK(tagwireCommDestroy(comm, NULL));
}

#define REDUCES(T, type, op, own, want)                                      \
  do {                                                                       \
    T value = (T)(own);                                                      \
    OK(tagwireAllReduce(&value, &value, 1, (type), (op), comm, HOST, NULL)); \
    CHECK(value == (T)(want));                                               \
  } while (0)

static void every_type_and_operator(tagwireComm_t comm, int r) {
  REDUCES(int8_t, tagwireInt8, tagwireMin, r - 1, -1);
  REDUCES(uint8_t, tagwireUint8, tagwireMin, r - 1, 0);
  REDUCES(int16_t, tagwireInt16, tagwireMin, 256 * (r - 1), -256);
  REDUCES(uint16_t, tagwireUint16, tagwireMax, r - 1, UINT16_MAX);
  REDUCES(int32_t, tagwireInt32, tagwireAvg, -100000 * r, -100000);
  REDUCES(uint32_t, tagwireUint32, tagwireMax, r - 1, UINT32_MAX);
  REDUCES(int64_t, tagwireInt64, tagwireMin, INT64_MAX * (r - 1), -INT64_MAX);
  REDUCES(uint64_t, tagwireUint64, tagwireMax, r - 1, UINT64_MAX);
  REDUCES(uint16_t, tagwireFloat16, tagwireSum, 0x3c00, 0x4200);
  REDUCES(uint16_t, tagwireBfloat16, tagwireSum, 0x3f80, 0x4040);
  REDUCES(float, tagwireFloat32, tagwirePreMulSum(r), 0.5, 1.5);
  REDUCES(double, tagwireFloat64, tagwireProd, 0.5, 0.125);
  REDUCES(float complex, tagwireComplex64, tagwireProd, I, -I);
  REDUCES(double complex, tagwireComplex128, tagwireSum, 1 + r * I, 3 + 3 * I);
  REDUCES(int, tagwireInt32, tagwireBitAnd, 8 | 1 << r, 8);
  REDUCES(int, tagwireInt32, tagwireBitOr, 3 << r, 15);
  REDUCES(int, tagwireInt32, tagwireBitXor, 3 << r, 9);
  REDUCES(bool, tagwireBool, tagwireLogicalAnd, r > 0, false);
  REDUCES(bool, tagwireBool, tagwireLogicalOr, r > 0, true);
  REDUCES(bool, tagwireBool, tagwireLogicalXor, r > 0, false);
  REDUCES(bool, tagwireBool, tagwireLogicalXor, r > 1, true);
}

static void types_and_operators(void) { three_ranks(every_type_and_operator); }

static void pass_messages(tagwireComm_t comm, int r) {
  int out[] = {r, r}, in[2] = {-1, -1}, next = (r + 1) % 3, previous = (r + 2) % 3;
  tagwireTransfer_t ring[] = {{0, out, 2, tagwireInt32, next, 1}, {1, in, 2, tagwireInt32, previous, 1}};
  OK(tagwireBatchSendRecv(ring, 2, comm, HOST));
  HOLDS(in, previous, previous);

  for (int tag = 2; tag <= 5; tag++) OK(tagwireSend(out, 2, tagwireInt32, next, tag, comm, HOST, NULL));
  tagwireStatus_t status;
  tagwireMessage_t message;
  OK(tagwireProbe(TAGWIRE_ANY_SOURCE, TAGWIRE_ANY_TAG, TAGWIRE_FOREVER, &message, &status, comm));
  CHECK(status.source == previous && status.tag == 2 && status.count == sizeof out);
  OK(tagwireRecv(in, 2, tagwireInt32, TAGWIRE_ANY_SOURCE, TAGWIRE_ANY_TAG, &status, comm, HOST, NULL));
  CHECK(status.source == previous && status.tag == 3 && status.count == 2);
  OK(tagwireRecvMessage(in, 2, tagwireInt32, message, &status, HOST, NULL));
  CHECK(status.tag == 2 && status.count == 2);
  FAILS(tagwireRecvMessage(in, 2, tagwireInt32, message, NULL, HOST, NULL), tagwireInvalidUsage, "released");

  FAILS(tagwireRecv(in, 1, tagwireInt32, previous, 4, &status, comm, HOST, NULL), tagwireTruncated, "8 bytes");
  CHECK(status.count == 2);
  FAILS(tagwireRecv(in, 2, tagwireFloat32, previous, 5, NULL, comm, HOST, NULL), tagwireMismatch, "int32");
  CHECK(tagwireProbe(previous, 9, 0.001, &message, NULL, comm) == tagwireInProgress);
  OK(tagwireSend(out, 2, tagwireInt32, TAGWIRE_NO_RANK, 0, comm, HOST, NULL));
  OK(tagwireBarrier(comm, NULL));
}

static void messages(void) { three_ranks(pass_messages); }

static void split_in_two(tagwireComm_t comm, int r) {
  tagwireComm_t part;
  int rank, count;
  OK(tagwireCommSplit(comm, r == 1 ? TAGWIRE_NO_RANK : 0, -r, &part, NULL));
  CHECK((part == NULL) == (r == 1));
  if (!part) return;
  OK(tagwireCommUserRank(part, &rank));
  OK(tagwireCommCount(part, &count));
  CHECK(rank == (r == 0) && count == 2);
  OK(tagwireCommLocalRank(comm, &rank));
  OK(tagwireCommLocalCount(comm, &count));
  CHECK(rank == r && count == 3);
  OK(tagwireCommDestroy(part, NULL));
}

static void split(void) { three_ranks(split_in_two); }

static void one_thread_drives_a_group(void) {
  enum { LONG = 1 << 20 };
  tagwireUniqueId id;
  tagwireComm_t comms[2];
  OK(tagwireGetUniqueId(&id));
  OK(tagwireGroupStart());
  for (int r = 0; r < 2; r++) OK(tagwireCommInitRank(&comms[r], 2, id, r, NULL));
  OK(tagwireGroupEnd());

  int *data[2];
  tagwireStatus_t status = {0};
  for (int r = 0; r < 2; r++) OK(tagwireMemAlloc((void **)&data[r], LONG * sizeof(int)));
  data[0][LONG - 1] = 7;
  OK(tagwireGroupStart());
  OK(tagwireSend(data[0], LONG, tagwireInt32, 1, 3, comms[0], HOST, NULL));
  OK(tagwireGroupStart());
  OK(tagwireRecv(data[1], LONG, tagwireInt32, 0, 3, &status, comms[1], HOST, NULL));
  OK(tagwireGroupEnd());
  for (int r = 0; r < 2; r++) OK(tagwireBarrier(comms[r], NULL));
  OK(tagwireGroupEnd());
  CHECK(data[1][LONG - 1] == 7 && status.count == LONG);

  OK(tagwireGroupStart());
  OK(tagwireRecv(data[1], 1, tagwireInt32, 0, 3, NULL, comms[1], HOST, NULL));
  FAILS(tagwireSend(NULL, 1, tagwireInt32, 1, 3, comms[0], HOST, NULL), tagwireInvalidArgument, "NULL");
  FAILS(tagwireGroupEnd(), tagwireInvalidUsage, "cancelled: sendbuff is NULL");
  FAILS(tagwireGroupEnd(), tagwireInvalidUsage, "tagwireGroupStart");
  for (int r = 0; r < 2; r++) {
    OK(tagwireMemFree(data[r]));
    OK(tagwireCommDestroy(comms[r], NULL));
  }
}

static pthread_mutex_t store_lock = PTHREAD_MUTEX_INITIALIZER;

static const char *store_set(void *context, const char *text) {
  pthread_mutex_lock(&store_lock);
  strcpy(context, text);
  pthread_mutex_unlock(&store_lock);
  return NULL;
}

static const char *store_get(void *context, char *room, size_t size) {
  if (!context) return "the store is down";
  pthread_mutex_lock(&store_lock);
  snprintf(room, size, "%s", (char *)context);
  pthread_mutex_unlock(&store_lock);
  return NULL;
}

static void store(void) {
  char text[512] = "";
  tagwireComm_t comms[2];
  tagwireStore_t shared = {store_set, store_get, text, 1}, broken = {store_set, store_get, NULL, 1};
  FAILS(tagwireCommInitStore(comms, 2, broken, 1, NULL), tagwireOtherError, "the store is down");
  OK(tagwireGroupStart());
  for (int r = 0; r < 2; r++) OK(tagwireCommInitStore(&comms[r], 2, shared, r, NULL));
  OK(tagwireGroupEnd());
  for (int r = 0; r < 2; r++) OK(tagwireCommDestroy(comms[r], NULL));
}

static void *cancel_request(void *pending) {
  OK(tagwireCancel(pending));
  return NULL;
}

static void timeouts_and_cancelling(void) {
  tagwireComm_t comms[2], never;
  tagwireRequest_t pending[3] = {NULL};
  int in;
  OK(tagwireCommInitAll(comms, 2, NULL));
  OK(tagwireRecv(&in, 1, tagwireInt32, 1, 5, NULL, comms[0], HOST, &request));
  CHECK(tagwireTest(request, 0) == tagwireInProgress && tagwireTest(request, 0.01) == tagwireInProgress);
  FAILS(tagwireWait(request, 0.01), tagwireTimeout, "rank 1 with tag 5");
  FAILS(tagwireWait(request, 0), tagwireInvalidUsage, "released");

  pthread_t other;
  OK(tagwireRecv(&in, 1, tagwireInt32, 1, 5, NULL, comms[0], HOST, &request));
  CHECK(!pthread_create(&other, NULL, cancel_request, request));
  CHECK(tagwireTest(request, TAGWIRE_FOREVER) == tagwireCancelled);
  CHECK(!pthread_join(other, NULL));

  OK(tagwireRecv(&in, 1, tagwireInt32, 1, 5, NULL, comms[0], HOST, &pending[0]));
  OK(tagwireSend(&in, 1, tagwireInt32, 9, 5, comms[0], HOST, &pending[2]));
  FAILS(tagwireWaitAll(pending, 3, TAGWIRE_FOREVER), tagwireInvalidArgument, "rank 9");
  FAILS(tagwireCancel(pending[0]), tagwireInvalidUsage, "released");

  OK(tagwireBarrier(comms[0], &request));
  FAILS(tagwireWaitAll(&request, 1, 0.01), tagwireTimeout, "rank 1");
  FAILS(tagwireRecv(NULL, 0, tagwireUint8, 0, 0, NULL, comms[1], HOST, NULL), tagwireAborted, "rank 0: Barrier");
  CHECK(tagwireGetLastErrorRank() == 0);
  for (int r = 0; r < 2; r++) OK(tagwireCommAbort(comms[r], NULL));

  tagwireUniqueId id;
  OK(tagwireGetUniqueId(&id));
  OK(tagwireCommInitRank(&never, 2, id, 0, &request));
  FAILS(tagwireWait(request, 0.5), tagwireTimeout, "rank 1");
}

static void abort_gives_its_reason(void) {
  tagwireComm_t comms[2];
  OK(tagwireCommInitAll(comms, 2, NULL));
  OK(tagwireBarrier(comms[0], &request));
  OK(tagwireCommAbort(comms[1], "100% out of %s"));
  CHECK(tagwireWait(request, TAGWIRE_FOREVER) != tagwireSuccess && strstr(tagwireGetLastError(), "100% out of %s"));
  CHECK(tagwireGetLastErrorRank() == 1);
  OK(tagwireCommAbort(comms[0], NULL));
}

static void bad_arguments(void) {
  const tagwireResult_t bad = tagwireInvalidArgument, stale = tagwireInvalidUsage;
  const tagwireDataType_t t = tagwireInt32;
  tagwireComm_t comm, old;
  int n = 0;
  OK(tagwireCommInit(&old, NULL));
  OK(tagwireCommDestroy(old, NULL));
  OK(tagwireCommInit(&comm, NULL));
  FAILS(tagwireBarrier(old, NULL), stale, "released");
  FAILS(tagwireCommDestroy(old, NULL), stale, "released");
  FAILS(tagwireBarrier((tagwireComm_t)&n, NULL), stale, "never was one");
  FAILS(tagwireWait((tagwireRequest_t)comm, 0), stale, "never was one");
  FAILS(tagwireBarrier(NULL, NULL), bad, "NULL");
  OK(tagwireWait(NULL, 0));
  FAILS(tagwireCancel(NULL), bad, "NULL");
  FAILS(tagwireWaitAll(&request, (size_t)1 << 40, 0), bad, "cannot have");
  FAILS(tagwireBatchSendRecv(&(tagwireTransfer_t){0}, (size_t)1 << 40, comm, HOST), bad, "cannot have");
  FAILS(tagwireWaitAll(NULL, 1, 0), bad, "NULL");
  FAILS(tagwireGetUniqueId(NULL), bad, "NULL");
  FAILS(tagwireCommInit(NULL, NULL), bad, "NULL");
  FAILS(tagwireCommInitAll(NULL, 1, NULL), bad, "NULL");
  FAILS(tagwireCommInitAll(&old, -1, NULL), bad, "-1");
  FAILS(tagwireCommInitRank(&old, 1, (tagwireUniqueId){{0}}, 0, NULL), bad, "zeros");
  FAILS(tagwireCommInitStore(&old, 1, (tagwireStore_t){0}, 0, NULL), bad, "NULL");
  FAILS(tagwireCommSplit(comm, 0, 0, NULL, NULL), bad, "NULL");
  FAILS(tagwireCommCount(comm, NULL), bad, "NULL");
  FAILS(tagwireCommFailedRanks(comm, NULL, &n), bad, "NULL");
  FAILS(tagwireProbe(0, 0, 0, NULL, NULL, comm), bad, "NULL");
  FAILS(tagwireBatchSendRecv(NULL, 1, comm, HOST), bad, "NULL");
  FAILS(tagwireMemAlloc(NULL, 1), bad, "NULL");
  FAILS(tagwireMemFree(&n), bad, "Alloc");
  FAILS(tagwireAllReduce(NULL, &n, 1, t, tagwireSum, comm, HOST, NULL), bad, "sendbuff is NULL");
  FAILS(tagwireAllReduce(&n, NULL, 1, t, tagwireSum, comm, HOST, &request), bad, "recvbuff is NULL");
  CHECK(request == NULL);
  FAILS(tagwireAllReduce(&n, &n, (size_t)-1, t, tagwireSum, comm, HOST, NULL), bad, "-1");
  FAILS(tagwireAllReduce(&n, &n, 1, (tagwireDataType_t)99, tagwireSum, comm, HOST, NULL), bad, "99");
  FAILS(tagwireAllReduce(&n, &n, 1, t, tagwireSum, comm, NULL, NULL), bad, "TAGWIRE_HOST");
  FAILS(tagwireAllGatherV(&n, &n, NULL, t, comm, HOST, NULL), bad, "recvcounts is NULL");
  FAILS(tagwireAllGatherV(&n, &n, (size_t[]){(size_t)-2}, t, comm, HOST, NULL), bad, "-2");
  FAILS(tagwireSend(&n, 1, t, 0, -5, comm, HOST, NULL), bad, "tag -5");
  OK(tagwireAllReduce(NULL, NULL, 0, t, tagwireSum, comm, HOST, NULL));
  FAILS(tagwireAllReduce(&n, &n, 1, t, (tagwireRedOp_t){99, 0}, comm, HOST, NULL), bad, "operator");
  OK(tagwireCommAbort(comm, NULL));
}

static void peek_and_dup(void) {
  tagwireComm_t comm, dup;
  tagwireStatus_t status;
  int n = 5;
  OK(tagwireCommInitAll(&comm, 1, NULL));
  OK(tagwireCommDup(comm, &dup, NULL));
  OK(tagwireSend(&n, 1, tagwireInt32, 0, 7, dup, HOST, &request));
  OK(tagwirePeek(TAGWIRE_ANY_SOURCE, TAGWIRE_ANY_TAG, TAGWIRE_FOREVER, &status, dup));
  CHECK(status.source == 0 && status.tag == 7 && status.count == sizeof n);
  OK(tagwirePeek(0, 7, 0, NULL, dup));
  CHECK(tagwirePeek(0, 7, 0, NULL, comm) == tagwireInProgress);
  CHECK(tagwirePeek(0, 7, 0.001, NULL, comm) == tagwireInProgress);
  FAILS(tagwirePeek(1, 7, 0, NULL, comm), tagwireInvalidArgument, "out of range");
  OK(tagwireRecv(&(int){0}, 1, tagwireInt32, 0, 7, NULL, dup, HOST, NULL));
  OK(tagwireWait(request, TAGWIRE_FOREVER));
  OK(tagwireCommDestroy(dup, NULL));
  OK(tagwireCommDestroy(comm, NULL));
}

static tagwireComm_t pair[2];

static void *ping_pong(void *number) {
  int r = (int)(intptr_t)number % 2, tag = (int)(intptr_t)number / 2;
  for (int i = 0; i < 500; i++) {
    int out = 1000 * tag + i, in = -1;
    OK(tagwireRecv(&in, 1, tagwireInt32, 1 - r, tag, NULL, pair[r], HOST, &request));
    OK(tagwireSend(&out, 1, tagwireInt32, 1 - r, tag, pair[r], HOST, NULL));
    OK(tagwireWait(request, 60));
    CHECK(in == out);
  }
  char own[32];
  snprintf(own, sizeof own, "rank %d:", 100 + tag);
  FAILS(tagwireSend(NULL, 0, tagwireInt32, 100 + tag, 0, pair[r], HOST, NULL), tagwireInvalidArgument, own);
  return NULL;
}

static void many_threads(void) {
  pthread_t threads[40];
  OK(tagwireCommInitAll(pair, 2, NULL));
  for (size_t i = 0; i < LEN(threads); i++) CHECK(!pthread_create(&threads[i], NULL, ping_pong, (void *)i));
  for (size_t i = 0; i < LEN(threads); i++) CHECK(!pthread_join(threads[i], NULL));
  for (int r = 0; r < 2; r++) OK(tagwireCommDestroy(pair[r], NULL));
}

static void grow(void) {
  tagwireComm_t alone, grown[2];
  tagwireUniqueId id;
  OK(tagwireCommInit(&alone, NULL));
  OK(tagwireGetUniqueId(&id));
  FAILS(tagwireCommGrow(alone, 1, id, &grown[0], NULL), tagwireInvalidArgument, "must be from 2");
  OK(tagwireGroupStart());
  OK(tagwireCommGrow(alone, 2, id, &grown[0], NULL));
  OK(tagwireCommInitRank(&grown[1], 2, id, 1, NULL));
  OK(tagwireGroupEnd());
  OK(tagwireCommDestroy(alone, NULL));

  int values[2] = {3, 4}, newcomer;
  OK(tagwireGroupStart());
  for (int r = 0; r < 2; r++) OK(tagwireAllReduce(&values[r], &values[r], 1, tagwireInt32, tagwireSum, grown[r], HOST, NULL));
  OK(tagwireGroupEnd());
  for (int r = 0; r < 2; r++) {
    OK(tagwireCommIsNewcomer(grown[r], &newcomer));
    CHECK(values[r] == 7 && newcomer == r);
    OK(tagwireCommDestroy(grown[r], NULL));
  }
}

int main(int argc, char **argv) {
  const test_case cases[] = {
      CASE(collectives), CASE(types_and_operators),     CASE(messages),
      CASE(split),       CASE(one_thread_drives_a_group), CASE(store),
      CASE(bad_arguments), CASE(timeouts_and_cancelling), CASE(abort_gives_its_reason),
      CASE(many_threads),  CASE(only_a_slow_call_gets_a_request), CASE(peek_and_dup),
      CASE(grow),
  };
  return run_case(cases, LEN(cases), argc > 1 ? argv[1] : NULL);
}
