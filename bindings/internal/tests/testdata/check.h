/* What the test programs share. Each takes the name of a case, or lists its cases. */
#define _GNU_SOURCE
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <tagwire.h>

#define HOST TAGWIRE_HOST
#define LEN(array) (sizeof(array) / sizeof *(array))

#define CHECK(condition)                                                                                   \
  do {                                                                                                     \
    if (!(condition)) {                                                                                    \
      fprintf(stderr, "%s:%d: %s\nlast error: %s\n", __FILE__, __LINE__, #condition, tagwireGetLastError()); \
      _Exit(1);                                                                                            \
    }                                                                                                      \
  } while (0)
#define OK(call) CHECK((call) == tagwireSuccess)
#define FAILS(call, result, text) CHECK((call) == (result) && strstr(tagwireGetLastError(), (text)))
#define HOLDS(array, ...) CHECK(!memcmp((array), (int[]){__VA_ARGS__}, sizeof((int[]){__VA_ARGS__})))

typedef struct {
  const char *name;
  void (*run)(void);
} test_case;

#define CASE(function) {#function, function}

static inline int run_case(const test_case *cases, size_t count, const char *name) {
  for (size_t i = 0; i < count; i++) {
    if (!name) {
      puts(cases[i].name);
    } else if (!strcmp(cases[i].name, name)) {
      cases[i].run();
      return 0;
    }
  }
  return name != NULL;
}

typedef struct {
  void (*body)(tagwireComm_t, int rank);
  tagwireComm_t comm;
  int rank;
  pthread_t thread;
} rank_thread;

static inline void *play_rank(void *argument) {
  rank_thread *r = argument;
  r->body(r->comm, r->rank);
  OK(tagwireCommDestroy(r->comm, NULL));
  return NULL;
}

/* Runs body on a thread for each of three ranks. */
static inline void three_ranks(void (*body)(tagwireComm_t, int rank)) {
  tagwireComm_t comms[3];
  rank_thread ranks[3];
  OK(tagwireCommInitAll(comms, 3, NULL));
  for (int r = 0; r < 3; r++) {
    ranks[r] = (rank_thread){.body = body, .comm = comms[r], .rank = r};
    CHECK(!pthread_create(&ranks[r].thread, NULL, play_rank, &ranks[r]));
  }
  for (int r = 0; r < 3; r++) CHECK(!pthread_join(ranks[r].thread, NULL));
}
