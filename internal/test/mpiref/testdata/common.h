/* What the programs share. Each takes the arguments SEED and DIRECTORY.
 *
 * Each rank writes its results to DIRECTORY/RANK: for each case a line with its
 * name, a line with its length in bytes, and those bytes. MPI's errors are fatal.
 */
#include <mpi.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define LENGTH(array) ((int)(sizeof(array) / sizeof *(array)))
#define WORLD MPI_COMM_WORLD

enum { MAX_RANKS = 8, LONG_COUNT = 20011 };

static uint64_t seed;
static int rank, ranks;
static FILE *results;
static uint64_t src[MAX_RANKS * LONG_COUNT], dst[MAX_RANKS * LONG_COUNT];

typedef struct { const char *name; MPI_Datatype mpi; int size; } type;
typedef struct { const char *name; MPI_Op mpi; int bitwise; } operator;

/* The finishing step of SplitMix64, on the seed and two numbers. */
static uint64_t draw(uint64_t a, uint64_t b) {
  uint64_t x = seed + (a << 32) + b;
  x = (x ^ x >> 30) * 0xbf58476d1ce4e5b9;
  x = (x ^ x >> 27) * 0x94d049bb133111eb;
  return x ^ x >> 31;
}

static int is_float(type t) { return t.mpi == MPI_FLOAT || t.mpi == MPI_DOUBLE; }

/* Integers take any value. Floats hold small integers, so that no order rounds. */
static void fill(type t, int count) {
  for (int i = 0; i < count; i++) {
    uint64_t x = draw(rank, i);
    double d = (int)(x % 9) - 4;
    float f = d;
    const void *value = t.mpi == MPI_FLOAT ? (void *)&f : t.mpi == MPI_DOUBLE ? (void *)&d : (void *)&x;
    memcpy((char *)src + i * t.size, value, t.size); /* little-endian */
  }
}

static void record(const char *call, const char *variant, type t, int count, const void *data, int length) {
  fprintf(results, "%s %s %s %d\n%d\n", call, variant, t.name, count, length * t.size);
  fwrite(data, t.size, length, results);
}

static void begin(int argc, char **argv) {
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(WORLD, &rank);
  MPI_Comm_size(WORLD, &ranks);
  if (argc != 3 || ranks > MAX_RANKS) {
    fprintf(stderr, "usage: %s SEED DIRECTORY, with at most %d ranks\n", argv[0], MAX_RANKS);
    MPI_Abort(WORLD, 2);
  }
  seed = strtoull(argv[1], NULL, 10);
  char path[4096];
  snprintf(path, sizeof path, "%s/%d", argv[2], rank);
  if (!(results = fopen(path, "wb"))) {
    perror(path);
    MPI_Abort(WORLD, 1);
  }
}

/* Returns the program's exit status. */
static int end(void) {
  MPI_Finalize();
  return ferror(results) || fclose(results);
}
