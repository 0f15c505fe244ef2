/* The yardstick for the MPI peers. Prints one JSON object a line:
 *   {"test": ..., "size": bytes, "value": ..., "unit": "us" | "MB/s" | "Mmsg/s"}
 * Usage: mpibench TEST SIZE[,SIZE...]      ("tagwire bench --help" describes the tests)
 */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { WINDOW = 64, FACES = 6, COLUMN_STRIDE = 8, TAG_LISTEN = 2, ROUNDS = 5 };
static const double ROUND_SECONDS = 0.04;

static int rank, ranks;
static size_t size;
static char *out, *in;

static void lat(void) {
  if (rank == 0) {
    MPI_Send(out, size, MPI_BYTE, 1, 0, MPI_COMM_WORLD);
    MPI_Recv(in, size, MPI_BYTE, 1, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  } else {
    MPI_Recv(in, size, MPI_BYTE, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    MPI_Send(out, size, MPI_BYTE, 0, 0, MPI_COMM_WORLD);
  }
}

/* Each side sends back the bytes it has just received, so no payload is already in the reader's cache. */
static void echo(void) {
  char *kept = out;
  out = in;
  lat();
  out = kept;
}

static void write_and_send(void) {
  memset(out, 0, size);
  MPI_Send(out, size, MPI_BYTE, 1 - rank, 0, MPI_COMM_WORLD);
}

static void receive_and_read(void) {
  MPI_Recv(in, size, MPI_BYTE, 1 - rank, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  if (memchr(in, 0xff, size) != NULL) MPI_Abort(MPI_COMM_WORLD, 1);
}

static void fresh(void) {
  if (rank == 1) receive_and_read();
  write_and_send();
  if (rank == 0) receive_and_read();
}

/* Each face is sent with the tag of the opposite one. */
static void halo(void) {
  MPI_Request reqs[2 * FACES], *next = reqs;
  int n = size / FACES, peer = 1 - rank;
  for (int face = 0; face < FACES; face++) MPI_Irecv(&in[face * n], n, MPI_BYTE, peer, face, MPI_COMM_WORLD, next++);
  for (int face = 0; face < FACES; face++) MPI_Isend(&out[face * n], n, MPI_BYTE, peer, face ^ 1, MPI_COMM_WORLD, next++);
  MPI_Waitall(next - reqs, reqs, MPI_STATUSES_IGNORE);
}

/* One column of a row-major matrix of floats. It is made anew for each size, outside the timed part. */
static MPI_Datatype column_type;

static void column(void) {
  MPI_Sendrecv(out, 1, column_type, 1 - rank, 0, in, 1, column_type, 1 - rank, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
}

static int window(void) { return size > (4 << 20) ? 2 : WINDOW; }

static void stream(void) {
  MPI_Request reqs[WINDOW];
  for (int i = 0; i < window(); i++) {
    if (rank == 0) MPI_Isend(out, size, MPI_BYTE, 1, 0, MPI_COMM_WORLD, &reqs[i]);
    else MPI_Irecv(in, size, MPI_BYTE, 0, 0, MPI_COMM_WORLD, &reqs[i]);
  }
  MPI_Waitall(window(), reqs, MPI_STATUSES_IGNORE);
  if (rank == 0) MPI_Recv(in, 0, MPI_BYTE, 1, 1, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  else MPI_Send(out, 0, MPI_BYTE, 0, 1, MPI_COMM_WORLD);
}

/* `size` receives are posted from any source, each with its own tag, then matched last first. */
static void deep(void) {
  static MPI_Request *reqs;
  reqs = realloc(reqs, size * sizeof *reqs);
  if (rank == 1)
    for (size_t i = 0; i < size; i++) MPI_Irecv(in + i, 1, MPI_BYTE, MPI_ANY_SOURCE, i, MPI_COMM_WORLD, &reqs[i]);
  MPI_Barrier(MPI_COMM_WORLD);
  if (rank == 0)
    for (size_t i = size; i-- > 0;) MPI_Send(out, 1, MPI_BYTE, 1, i, MPI_COMM_WORLD);
  else MPI_Waitall(size, reqs, MPI_STATUSES_IGNORE);
}

static void allreduce(void) { MPI_Allreduce(out, in, size / 4, MPI_FLOAT, MPI_SUM, MPI_COMM_WORLD); }
static void bcast(void) {
  static int turn;
  MPI_Bcast(out, size, MPI_BYTE, turn++ % ranks, MPI_COMM_WORLD);
}
static void allgather(void) { MPI_Allgather(out, size / ranks, MPI_BYTE, in, size / ranks, MPI_BYTE, MPI_COMM_WORLD); }
static void reducescatter(void) { MPI_Reduce_scatter_block(out, in, size / 4 / ranks, MPI_FLOAT, MPI_SUM, MPI_COMM_WORLD); }
static void alltoall(void) { MPI_Alltoall(out, size / ranks, MPI_BYTE, in, size / ranks, MPI_BYTE, MPI_COMM_WORLD); }
static void barrier(void) { MPI_Barrier(MPI_COMM_WORLD); }

static const struct { const char *name; void (*step)(void); int pair; } tests[] = {
    {"lat", lat, 1}, {"echo", echo, 1}, {"bw", stream, 1}, {"rate", stream, 1}, {"deep", deep, 1},
    {"listen", lat, 1}, {"fresh", fresh, 1}, {"halo", halo, 1}, {"column", column, 1},
    {"allreduce", allreduce, 0}, {"bcast", bcast, 0}, {"allgather", allgather, 0},
    {"reducescatter", reducescatter, 0}, {"alltoall", alltoall, 0}, {"barrier", barrier, 0},
};

/* Seconds a step, for the slowest rank. */
static double timed(void (*step)(void), long steps) {
  MPI_Barrier(MPI_COMM_WORLD);
  double t = MPI_Wtime();
  for (long i = 0; i < steps; i++) step();
  t = MPI_Wtime() - t;
  MPI_Allreduce(MPI_IN_PLACE, &t, 1, MPI_DOUBLE, MPI_MAX, MPI_COMM_WORLD);
  return t / steps;
}

static int ascending(const void *a, const void *b) {
  return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

static double median(void (*step)(void)) {
  long steps = 1;
  double rounds[ROUNDS];
  timed(step, 2);
  while (timed(step, steps) * steps < ROUND_SECONDS / 2) steps *= 2;
  for (int i = 0; i < ROUNDS; i++) rounds[i] = timed(step, steps);
  qsort(rounds, ROUNDS, sizeof *rounds, ascending);
  return rounds[ROUNDS / 2];
}

/* The same while a receive from any source stays posted. */
static double median_while_listening(void (*step)(void)) {
  char message[8];
  MPI_Request posted;
  MPI_Irecv(message, sizeof message, MPI_BYTE, MPI_ANY_SOURCE, TAG_LISTEN, MPI_COMM_WORLD, &posted);
  double seconds = median(step);
  MPI_Send(out, sizeof message, MPI_BYTE, 1 - rank, TAG_LISTEN, MPI_COMM_WORLD);
  MPI_Wait(&posted, MPI_STATUS_IGNORE);
  return seconds;
}

static void report(const char *test, void (*step)(void), double seconds) {
  double value = seconds * 1e6;
  const char *unit = "us";
  if (step == lat || step == echo || step == fresh) value /= 2;
  if (!strcmp(test, "deep")) value /= size;
  if (!strcmp(test, "bw")) value = size * window() / seconds / 1e6, unit = "MB/s";
  if (!strcmp(test, "rate")) value = window() / seconds / 1e6, unit = "Mmsg/s";
  printf("{\"test\": \"%s\", \"size\": %zu, \"value\": %.4f, \"unit\": \"%s\"}\n", test, size, value, unit);
  fflush(stdout);
}

int main(int argc, char **argv) {
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &ranks);
  size_t t = 0, count = sizeof tests / sizeof *tests;
  while (argc == 3 && t < count && strcmp(tests[t].name, argv[1])) t++;
  if (argc != 3 || t == count || (tests[t].pair && ranks != 2)) {
    if (rank == 0) fprintf(stderr, "usage: mpibench TEST SIZE[,SIZE...]; point-to-point tests take two ranks\n");
    MPI_Abort(MPI_COMM_WORLD, 2);
  }
  for (char *word = strtok(argv[2], ","); word; word = strtok(NULL, ",")) {
    size = strtoull(word, NULL, 10);
    size_t room = (size / 4096 + 1) * 4096;
    out = aligned_alloc(4096, room);
    in = aligned_alloc(4096, room);
    for (size_t i = 0; i < room / 4; i++) ((float *)out)[i] = ((float *)in)[i] = 1 + (i + rank) % 251;
    MPI_Type_vector(size / sizeof(float) / COLUMN_STRIDE, 1, COLUMN_STRIDE, MPI_FLOAT, &column_type);
    MPI_Type_commit(&column_type);
    double seconds = strcmp(argv[1], "listen") ? median(tests[t].step) : median_while_listening(tests[t].step);
    if (rank == 0) report(argv[1], tests[t].step, seconds);
    MPI_Type_free(&column_type);
    free(out);
    free(in);
  }
  MPI_Finalize();
}
