#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "library.h"

/* The text is on the heap. Go forces static thread-local storage, of which dlopen has only a few
 * hundred bytes. */
static pthread_key_t last_text;
static _Thread_local int last_rank = TAGWIRE_NO_RANK;

__attribute__((constructor)) static void make_key(void) { pthread_key_create(&last_text, free); }

tagwireResult_t set_error(tagwireResult_t result, int rank, const char *text, size_t len) {
  free(pthread_getspecific(last_text));
  pthread_setspecific(last_text, strndup(text, len));
  last_rank = rank;
  return result;
}

tagwireResult_t fail(tagwireResult_t result, const char *text) {
  return set_error(result, TAGWIRE_NO_RANK, text, strlen(text));
}

const char *tagwireGetLastError(void) {
  const char *text = pthread_getspecific(last_text);
  return text ? text : "";
}

int tagwireGetLastErrorRank(void) { return last_rank; }

const char *tagwireGetErrorString(tagwireResult_t result) {
  switch (result) {
    case tagwireSuccess: return "success";
    case tagwireInProgress: return "in progress";
    case tagwireInvalidArgument: return "invalid argument";
    case tagwireInvalidUsage: return "invalid usage";
    case tagwireTruncated: return "message truncated";
    case tagwireMismatch: return "ranks disagree";
    case tagwirePeerFailed: return "peer failed";
    case tagwirePeerClosed: return "peer closed";
    case tagwireAborted: return "aborted";
    case tagwireTimeout: return "timed out";
    case tagwireCancelled: return "cancelled";
    case tagwireOtherError: return "other error";
  }
  return "unknown result";
}
