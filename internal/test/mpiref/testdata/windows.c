/* Puts seeded inputs through MPI's one-sided calls, between fences. windows_test.go mirrors it.
 *
 * A rank's part of the window has a block of count elements for each rank. So has src, which
 * gives both the part's first values and the rank's operands.
 */
#include "common.h"

enum { SHORT_COUNT = 11 };

static MPI_Win window;
static char *local;

static const operator operators[] = {
    {"sum", MPI_SUM, 0},  {"prod", MPI_PROD, 0}, {"min", MPI_MIN, 0},  {"max", MPI_MAX, 0},
    {"and", MPI_BAND, 1}, {"or", MPI_BOR, 1},    {"xor", MPI_BXOR, 1}, {"replace", MPI_REPLACE, 0},
};

static void *at(void *array, type t, int index) { return (char *)array + index * t.size; }

static void reset(type t, int count) {
  memcpy(local, src, ranks * count * t.size);
  MPI_Win_fence(0, window);
}

/* Ends a case, and records this rank's part. */
static void record_part(const char *call, const char *variant, type t, int count) {
  MPI_Win_fence(0, window);
  record(call, variant, t, count, local, ranks * count);
}

static void puts_and_gets(type t, int count) {
  reset(t, count);
  for (int r = 0; r < ranks; r++) MPI_Get(at(dst, t, r * count), count, t.mpi, r, rank + 1, count, t.mpi, window);
  MPI_Win_fence(0, window);
  record("Get", "-", t, count, dst, ranks * count);
  for (int r = 0; r < ranks; r++) MPI_Put(at(src, t, r * count), count, t.mpi, r, rank * count, count, t.mpi, window);
  record_part("Put", "-", t, count);
}

/* All ranks update the same elements of every part, unless the order would matter. */
static void accumulate(type t, operator op, int count) {
  reset(t, count);
  for (int r = 0; r < ranks; r++)
    if (op.mpi != MPI_REPLACE || r == (rank + 1) % ranks)
      MPI_Accumulate(at(src, t, r * count), count, t.mpi, r, count / 2, count, t.mpi, op.mpi, window);
  record_part("Accumulate", op.name, t, count);
}

/* Each rank updates a block of its own in every part. */
static void fetch_and_op(type t, operator op, int count) {
  reset(t, count);
  for (int i = 0; i < ranks * count; i++)
    MPI_Fetch_and_op(at(src, t, i), at(dst, t, i), t.mpi, i / count, rank * count + i % count, op.mpi, window);
  record_part("FetchAndOp", op.name, t, count);
  record("Fetched", op.name, t, count, dst, ranks * count);
}

/* Every other swap expects the value that is there. */
static void compare_and_swap(type t, int count) {
  reset(t, count);
  for (int i = 0; i < ranks * count; i++) {
    static uint64_t expected[MAX_RANKS * SHORT_COUNT];
    int offset = rank * count + i % count;
    expected[i] = draw(i / count, offset) + i % 2;
    MPI_Compare_and_swap(at(src, t, i), &expected[i], at(dst, t, i), t.mpi, i / count, offset, window);
  }
  record_part("CompareAndSwap", "-", t, count);
  record("Swapped", "-", t, count, dst, ranks * count);
}

static void cases(type t, int count) {
  MPI_Win_allocate(ranks * count * t.size, t.size, MPI_INFO_NULL, WORLD, &local, &window);
  fill(t, ranks * count);
  puts_and_gets(t, count);
  for (int o = 0; o < LENGTH(operators); o++) {
    if (operators[o].bitwise && is_float(t)) continue;
    accumulate(t, operators[o], count);
    if (count == SHORT_COUNT) fetch_and_op(t, operators[o], count);
  }
  if (count == SHORT_COUNT) fetch_and_op(t, (operator){"load", MPI_NO_OP, 0}, count);
  if (count == SHORT_COUNT && !is_float(t)) compare_and_swap(t, count); /* MPI has none for floats */
  MPI_Win_free(&window);
}

int main(int argc, char **argv) {
  begin(argc, argv);
  const type types[] = {
      {"int32", MPI_INT32_T, 4},   {"int64", MPI_INT64_T, 8}, {"uint32", MPI_UINT32_T, 4},
      {"uint64", MPI_UINT64_T, 8}, {"float32", MPI_FLOAT, 4}, {"float64", MPI_DOUBLE, 8},
  };
  for (int t = 0; t < LENGTH(types); t++) cases(types[t], SHORT_COUNT);
  cases(types[0], LONG_COUNT);
  return end();
}
