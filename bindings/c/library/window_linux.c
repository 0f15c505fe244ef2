/* The entry points for windows. */
#include "_cgo_export.h"

tagwireResult_t tagwireWinCreate(tagwireComm_t comm, size_t count, tagwireDataType_t type, tagwireWin_t *win,
                                 tagwireRequest_t *request) {
  return GO_START(goWinCreate((handle_t)comm, count, type, (handle_t *)win, (handle_t *)request));
}

tagwireResult_t tagwireWinDestroy(tagwireWin_t win, tagwireRequest_t *request) {
  return GO_START(goWinDestroy((handle_t)win, (handle_t *)request));
}

tagwireResult_t tagwireWinLocal(tagwireWin_t win, void **base, size_t *count) {
  return GO(goWinLocal((handle_t)win, base, count));
}

tagwireResult_t tagwireWinCount(tagwireWin_t win, int peer, size_t *count) {
  return GO(goWinCount((handle_t)win, peer, count));
}

static tagwireResult_t submit_access(access_t *access, tagwireRequest_t *request) {
  return GO_START(goAccess(access, (handle_t *)request));
}

/* Makes an access from some fields, and from the variables named type, peer, offset, win and request. */
#define ACCESS(what, ...)                                                                                         \
  submit_access(&(access_t){.kind = what, .datatype = type, .peer = peer, .offset = offset, .win = (handle_t)win, \
                            __VA_ARGS__},                                                                         \
                request)

tagwireResult_t tagwirePut(const void *buff, size_t count, tagwireDataType_t type, int peer, size_t offset,
                           tagwireWin_t win, tagwireRequest_t *request) {
  return ACCESS(accessPut, .buff = buff, .count = count);
}

tagwireResult_t tagwireGet(void *buff, size_t count, tagwireDataType_t type, int peer, size_t offset,
                           tagwireWin_t win, tagwireRequest_t *request) {
  return ACCESS(accessGet, .buff = buff, .count = count);
}

tagwireResult_t tagwireAccumulate(const void *buff, size_t count, tagwireDataType_t type, tagwireRedOp_t op,
                                  int peer, size_t offset, tagwireWin_t win, tagwireRequest_t *request) {
  return ACCESS(accessAccumulate, .buff = buff, .count = count, .op = op);
}

tagwireResult_t tagwireFetchAndOp(const void *operand, void *old, tagwireDataType_t type, tagwireRedOp_t op,
                                  int peer, size_t offset, tagwireWin_t win, tagwireRequest_t *request) {
  return ACCESS(accessFetchAndOp, .buff = operand, .old = old, .op = op);
}

tagwireResult_t tagwireCompareAndSwap(const void *expected, const void *value, void *old, tagwireDataType_t type,
                                      int peer, size_t offset, tagwireWin_t win, tagwireRequest_t *request) {
  return ACCESS(accessCompareAndSwap, .expected = expected, .buff = value, .old = old);
}

tagwireResult_t tagwireAtomicLoad(void *value, tagwireDataType_t type, int peer, size_t offset, tagwireWin_t win,
                                  tagwireRequest_t *request) {
  return ACCESS(accessAtomicLoad, .old = value);
}

tagwireResult_t tagwirePutSignal(const void *buff, size_t count, tagwireDataType_t type, int peer, size_t offset,
                                 int signal, tagwireWin_t win, tagwireRequest_t *request) {
  return ACCESS(accessPutSignal, .buff = buff, .count = count, .signal = signal);
}

tagwireResult_t tagwireWaitSignal(int signal, size_t atLeast, size_t *value, tagwireWin_t win,
                                  tagwireRequest_t *request) {
  return GO_START(goWaitSignal(signal, atLeast, value, (handle_t)win, (handle_t *)request));
}

tagwireResult_t tagwireWinFlush(tagwireWin_t win, int peer, tagwireRequest_t *request) {
  return GO_START(goWinFlush((handle_t)win, peer, (handle_t *)request));
}

tagwireResult_t tagwireWinFlushAll(tagwireWin_t win, tagwireRequest_t *request) {
  return GO_START(goWinFlushAll((handle_t)win, (handle_t *)request));
}

tagwireResult_t tagwireWinFence(tagwireWin_t win, tagwireRequest_t *request) {
  return GO_START(goWinFence((handle_t)win, (handle_t *)request));
}
