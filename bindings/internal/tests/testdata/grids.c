/* Tests of grids. */
#include "check.h"

static void geometry_of_rank(tagwireComm_t comm, int r) {
  tagwireComm_t grid, column;
  size_t ndims;
  int dims[2], periodic[2], coords[2], peers[2];
  OK(tagwireGridCreate(comm, 2, (int[]){1, 0}, (int[]){1, 0}, &grid, NULL));
  OK(tagwireGridGet(grid, &ndims, dims, periodic));
  CHECK(ndims == 2);
  HOLDS(dims, 1, 3);
  HOLDS(periodic, 1, 0);
  OK(tagwireGridCoords(grid, r, coords));
  HOLDS(coords, 0, r);
  OK(tagwireGridRank(grid, (int[]){-5, 2}, &peers[0]));
  HOLDS(peers, 2);
  OK(tagwireGridShift(grid, 1, 1, &peers[0], &peers[1]));
  HOLDS(peers, r == 0 ? TAGWIRE_NO_RANK : r - 1, r == 2 ? TAGWIRE_NO_RANK : r + 1);

  OK(tagwireGridSub(grid, (int[]){1, 0}, &column, NULL));
  OK(tagwireGridGet(column, &ndims, dims, NULL));
  CHECK(ndims == 1 && dims[0] == 1);
  OK(tagwireCommDestroy(column, NULL));
  OK(tagwireCommDestroy(grid, NULL));

  OK(tagwireGridCreate(comm, 1, (int[]){2}, NULL, &grid, NULL));
  CHECK((grid == NULL) == (r == 2));
  if (grid) OK(tagwireCommDestroy(grid, NULL));
}

static void geometry(void) {
  int dims[] = {0, 2, 0};
  OK(tagwireGridDims(24, 3, dims));
  HOLDS(dims, 4, 2, 3);
  three_ranks(geometry_of_rank);
}

static void exchanges_of_rank(tagwireComm_t comm, int r) {
  tagwireComm_t grid;
  tagwireRequest_t request;
  int before = (r + 2) % 3, after = (r + 1) % 3;
  OK(tagwireGridCreate(comm, 2, (int[]){1, 3}, (int[]){0, 1}, &grid, NULL));

  int out[] = {r, 10 + r, 20 + r}, in[3];
  tagwireFace_t faces[4] = {[2] = {out, 1, in, 2}, [3] = {out + 1, 2, in + 2, 1}};
  OK(tagwireGridExchange(faces, tagwireInt32, grid, HOST, NULL));
  HOLDS(in, 10 + before, 20 + before, after);

  int array[4][3] = {{-1, -1, -1}, {-1, r, -1}, {-1, 10 + r, -1}, {-1, -1, -1}};
  OK(tagwireGridExchangeHalo(array, (size_t[]){4, 3}, 1, tagwireInt32, grid, &request));
  OK(tagwireWait(request, TAGWIRE_FOREVER));
  HOLDS(array, -1, -1, -1, before, r, after, 10 + before, 10 + r, 10 + after, -1, -1, -1);
  OK(tagwireCommDestroy(grid, NULL));
}

static void exchanges(void) { three_ranks(exchanges_of_rank); }

static void bad_grids(void) {
  const tagwireResult_t bad = tagwireInvalidArgument;
  tagwireComm_t comm, grid;
  int n;
  OK(tagwireCommInitAll(&comm, 1, NULL));
  FAILS(tagwireGridDims(6, 1, (int[]){4}), bad, "no grid");
  FAILS(tagwireGridCoords(comm, 0, &n), tagwireInvalidUsage, "not a grid");
  FAILS(tagwireGridCreate(comm, 1, NULL, NULL, &grid, NULL), bad, "dims is NULL");
  OK(tagwireGridCreate(comm, 1, (int[]){1}, NULL, &grid, NULL));
  FAILS(tagwireGridCoords(grid, 1, &n), bad, "out of range");
  FAILS(tagwireGridShift(grid, 1, 1, &n, &n), bad, "dimension 1");
  FAILS(tagwireGridExchange(NULL, tagwireInt32, grid, HOST, NULL), bad, "faces is NULL");
  FAILS(tagwireGridExchange((tagwireFace_t[2]){{.sendcount = 1}}, tagwireInt32, grid, HOST, NULL), bad, "face 0: sendbuff");
  FAILS(tagwireGridExchangeHalo(&n, (size_t[]){(size_t)-1}, 1, tagwireInt32, grid, NULL), bad, "sizes [-1]");
  FAILS(tagwireGridExchangeHalo(&n, (size_t[]){1}, 1, tagwireInt32, grid, NULL), bad, "width 1");
  OK(tagwireCommDestroy(grid, NULL));
  OK(tagwireCommDestroy(comm, NULL));
}

int main(int argc, char **argv) {
  const test_case cases[] = {CASE(geometry), CASE(exchanges), CASE(bad_grids)};
  return run_case(cases, LEN(cases), argc > 1 ? argv[1] : NULL);
}
