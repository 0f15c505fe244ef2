/* Each rank gives its number, and all get the sum. Start it with: tagwire run -n 4 ./allreduce */
#include <stdio.h>
#include <stdlib.h>
#include <tagwire.h>

static void check(tagwireResult_t result) {
  if (result != tagwireSuccess) {
    fprintf(stderr, "%s\n", tagwireGetLastError());
    exit(1);
  }
}

int main(void) {
  tagwireComm_t comm;
  int rank, size;
  check(tagwireCommInit(&comm, NULL));
  check(tagwireCommUserRank(comm, &rank));
  check(tagwireCommCount(comm, &size));

  double value = rank;
  check(tagwireAllReduce(&value, &value, 1, tagwireFloat64, tagwireSum, comm, TAGWIRE_HOST, NULL));
  if (rank == 0) printf("the sum over %d ranks is %g\n", size, value);

  check(tagwireCommDestroy(comm, NULL));
  return 0;
}
