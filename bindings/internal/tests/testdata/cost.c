/* Prints the nanoseconds of the steps that BenchmarkCall also makes from Go. */
#include "check.h"

#include <time.h>

int main(int argc, char **argv) {
  CHECK(argc == 3);
  const long steps = atol(argv[2]);
  const char step = argv[1][0];
  tagwireComm_t comm;
  tagwireRequest_t request;
  double out = 1, in;
  struct timespec start, end;
  OK(tagwireCommInit(&comm, NULL));
  clock_gettime(CLOCK_MONOTONIC, &start);
  for (long i = 0; i < steps; i++) {
    if (step == 'A') {
      OK(tagwireAllReduce(&out, &in, 1, tagwireFloat64, tagwireSum, comm, HOST, NULL));
    } else if (step == 'S') {
      OK(tagwireSend(&out, 1, tagwireFloat64, 0, 0, comm, HOST, NULL));
      OK(tagwireRecv(&in, 1, tagwireFloat64, 0, 0, NULL, comm, HOST, NULL));
    } else {
      OK(tagwireAllReduce(&out, &in, 1, tagwireFloat64, tagwireSum, comm, HOST, &request));
      OK(tagwireWait(request, TAGWIRE_FOREVER));
    }
  }
  clock_gettime(CLOCK_MONOTONIC, &end);
  printf("%ld\n", (end.tv_sec - start.tv_sec) * 1000000000 + end.tv_nsec - start.tv_nsec);
  OK(tagwireCommDestroy(comm, NULL));
}
