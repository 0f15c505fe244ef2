#include <stdio.h>
#include <stdlib.h>

#include "library.h"

static _Thread_local struct {
  size_t depth, count, room;
  tagwireRequest_t *requests; /* NULL for each call that failed to start */
} group;

bool in_group(void) { return group.depth > 0; }

tagwireResult_t join_group(tagwireRequest_t **request) {
  *request = (tagwireRequest_t *)((uintptr_t)*request & ~(uintptr_t)1); /* undoes TAGWIRE_IF_SLOW */
  if (*request == NULL && in_group()) {
    if (group.count == group.room) {
      size_t room = 2 * group.room + 16;
      tagwireRequest_t *requests = realloc(group.requests, room * sizeof *requests);
      if (requests == NULL) return fail(tagwireOtherError, "there is no memory for a longer group");
      group.requests = requests;
      group.room = room;
    }
    *request = &group.requests[group.count++];
  }
  if (*request != NULL) **request = NULL;
  return tagwireSuccess;
}

tagwireResult_t tagwireGroupStart(void) {
  if (forked) return fail_after_fork();
  group.depth++;
  return tagwireSuccess;
}

tagwireResult_t tagwireGroupEnd(void) {
  if (!in_group()) return fail(tagwireInvalidUsage, "this thread has not called tagwireGroupStart");
  if (--group.depth > 0) return tagwireSuccess;

  /* The others could wait for ever for a call that never started, so they are cancelled. */
  bool complete = true;
  for (size_t i = 0; i < group.count; i++) complete = complete && group.requests[i] != NULL;
  char why[1024] = "";
  if (!complete) snprintf(why, sizeof why, "a call in the group failed to start, so the others are cancelled: %s", tagwireGetLastError());
  for (size_t i = 0; i < group.count && !complete; i++) {
    if (group.requests[i] != NULL) tagwireCancel(group.requests[i]);
  }
  tagwireResult_t result = tagwireWaitAll(group.requests, group.count, TAGWIRE_FOREVER);
  free(group.requests);
  group.requests = NULL;
  group.count = group.room = 0;
  return complete ? result : fail(tagwireInvalidUsage, why);
}
