/* Puts seeded inputs through MPI's collectives. cases_test.go and grids_test.go mirror it. */
#include "common.h"

enum { LOC_COUNT = 1000 };
static const int counts[] = {0, 1, 67, LONG_COUNT};

/* The layout of MPI_DOUBLE_INT. */
typedef struct { double value; int index; } loc;

static void reductions(type t, operator op, int count) {
  int root = count % ranks;
  fill(t, count * ranks);
  MPI_Allreduce(src, dst, count, t.mpi, op.mpi, WORLD);
  record("AllReduce", op.name, t, count, dst, count);
  MPI_Reduce(src, dst, count, t.mpi, op.mpi, root, WORLD);
  record("Reduce", op.name, t, count, dst, rank == root ? count : 0);
  MPI_Reduce_scatter_block(src, dst, count, t.mpi, op.mpi, WORLD);
  record("ReduceScatter", op.name, t, count, dst, count);
  MPI_Scan(src, dst, count, t.mpi, op.mpi, WORLD);
  record("Scan", op.name, t, count, dst, count);
  MPI_Exscan(src, dst, count, t.mpi, op.mpi, WORLD);
  record("ExScan", op.name, t, count, dst, rank > 0 ? count : 0);
}

/* Records values and indexes in turn, as doubles. */
static void record_locs(const char *call, const char *variant, int count, const loc *locs, int length) {
  const type float64 = {"float64", MPI_DOUBLE, 8};
  static double flat[2 * LOC_COUNT];
  for (int i = 0; i < length; i++) flat[2 * i] = locs[i].value, flat[2 * i + 1] = locs[i].index;
  record(call, variant, float64, count, flat, 2 * length);
}

/* Values often tie, and indexes do not follow the ranks. */
static void locations(const char *name, MPI_Op op) {
  static loc in[MAX_RANKS * LOC_COUNT], out[LOC_COUNT];
  int count = LOC_COUNT, root = count % ranks;
  for (int i = 0; i < count * ranks; i++) in[i] = (loc){(int)(draw(rank, i) % 3) - 1, draw(rank, i) >> 8 & 0xff};
  MPI_Allreduce(in, out, count, MPI_DOUBLE_INT, op, WORLD);
  record_locs("AllReduce", name, count, out, count);
  MPI_Reduce(in, out, count, MPI_DOUBLE_INT, op, root, WORLD);
  record_locs("Reduce", name, count, out, rank == root ? count : 0);
  MPI_Reduce_scatter_block(in, out, count, MPI_DOUBLE_INT, op, WORLD);
  record_locs("ReduceScatter", name, count, out, count);
  MPI_Scan(in, out, count, MPI_DOUBLE_INT, op, WORLD);
  record_locs("Scan", name, count, out, count);
  MPI_Exscan(in, out, count, MPI_DOUBLE_INT, op, WORLD);
  record_locs("ExScan", name, count, out, rank > 0 ? count : 0);
}

/* An element is the map x -> hi*x + lo on 32 bits. Composition does not commute. */
static void compose(void *lower, void *higher, int *count, MPI_Datatype *unused) {
  (void)unused;
  uint64_t *a = lower, *b = higher;
  for (int i = 0; i < *count; i++) {
    uint32_t scale = b[i] >> 32, hi = scale * (uint32_t)(a[i] >> 32), lo = scale * (uint32_t)a[i] + (uint32_t)b[i];
    b[i] = (uint64_t)hi << 32 | lo;
  }
}

/* The length of the block that one rank has for another: none, half or all of count. */
static int block(int from, int to, int count) { return draw(100 + from, to) % 3 * count / 2; }

/* Packs blocks in rank order, and returns their total length. */
static int pack(const int *lengths, int *offsets) {
  int total = 0;
  for (int r = 0; r < ranks; r++) offsets[r] = total, total += lengths[r];
  return total;
}

static void moves(type t, int count) {
  int in[MAX_RANKS], in_at[MAX_RANKS], out[MAX_RANKS], out_at[MAX_RANKS], own[MAX_RANKS], own_at[MAX_RANKS];
  for (int r = 0; r < ranks; r++)
    in[r] = block(r, rank, count), out[r] = block(rank, r, count), own[r] = block(r, r, count);
  int in_total = pack(in, in_at), own_total = pack(own, own_at);
  pack(out, out_at);
  fill(t, count * ranks);

  MPI_Allgather(src, count, t.mpi, dst, count, t.mpi, WORLD);
  record("AllGather", "-", t, count, dst, count * ranks);
  MPI_Alltoall(src, count, t.mpi, dst, count, t.mpi, WORLD);
  record("AllToAll", "-", t, count, dst, count * ranks);
  MPI_Allgatherv(src, own[rank], t.mpi, dst, own, own_at, t.mpi, WORLD);
  record("AllGatherV", "-", t, count, dst, own_total);
  MPI_Alltoallv(src, out, out_at, t.mpi, dst, in, in_at, t.mpi, WORLD);
  record("AllToAllV", "-", t, count, dst, in_total);
  record("AllToAllNew", "-", t, count, dst, in_total);

  for (int root = 0; root < ranks; root++) {
    char name[16];
    snprintf(name, sizeof name, "%d", root);
    memcpy(dst, src, count * t.size);
    MPI_Bcast(dst, count, t.mpi, root, WORLD);
    record("Broadcast", name, t, count, dst, count);
    MPI_Gather(src, count, t.mpi, dst, count, t.mpi, root, WORLD);
    record("Gather", name, t, count, dst, rank == root ? count * ranks : 0);
    MPI_Scatter(src, count, t.mpi, dst, count, t.mpi, root, WORLD);
    record("Scatter", name, t, count, dst, count);
    MPI_Gatherv(src, out[root], t.mpi, dst, in, in_at, t.mpi, root, WORLD);
    record("GatherV", name, t, count, dst, rank == root ? in_total : 0);
    MPI_Scatterv(src, out, out_at, t.mpi, dst, in[root], t.mpi, root, WORLD);
    record("ScatterV", name, t, count, dst, in[root]);
  }
}

/* Records the members of a new communicator, in its order. */
static void members(const char *call, type int32, int turn, MPI_Comm comm) {
  int size = 0;
  if (comm != MPI_COMM_NULL) {
    MPI_Comm_size(comm, &size);
    MPI_Allgather(&rank, 1, int32.mpi, dst, 1, int32.mpi, comm);
    MPI_Comm_free(&comm);
  }
  record(call, "-", int32, turn, dst, size);
}

/* Keys tie and may be negative, and a rank in four opts out. */
static void splits(type int32) {
  MPI_Comm comm;
  for (int turn = 0; turn < 4; turn++) {
    uint64_t x = draw(200 + turn, rank);
    MPI_Comm_split(WORLD, x % 4 == 0 ? MPI_UNDEFINED : (int)(x >> 8 & 1), (int)((x >> 16) % 3) - 1, &comm);
    members("Split", int32, turn, comm);
  }
  MPI_Comm_split_type(WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &comm);
  members("SplitByHost", int32, 0, comm);
  MPI_Comm_dup(WORLD, &comm);
  members("Dup", int32, 0, comm);
}

/* Up to 64 ranks, Open MPI's choice is the most even one. For 72 it gives 12 by 6. */
static void dims(type int32) {
  int all[64 * 6] = {0}, length = 0;
  for (int size = 1; size <= 64; size++)
    for (int n = 1; n <= 3; length += n++) MPI_Dims_create(size, n, all + length);
  record("GridDims", "-", int32, 0, all, length);
}

static const int sizes[] = {4, 5, 6};

static MPI_Datatype box(const int *lengths, const int *starts) {
  MPI_Datatype t;
  MPI_Type_create_subarray(3, sizes, lengths, starts, MPI_ORDER_C, MPI_INT32_T, &t);
  MPI_Type_commit(&t);
  return t;
}

/* One layer of an array with a halo, without its edges. */
static MPI_Datatype layer(int dim, int start) {
  int lengths[] = {sizes[0] - 2, sizes[1] - 2, sizes[2] - 2}, starts[] = {1, 1, 1};
  lengths[dim] = 1, starts[dim] = start;
  return box(lengths, starts);
}

/* Passes a layer of src one step along a dimension, into a layer of the halo. */
static void pass(MPI_Comm grid, int dim, int step, int sent, int filled) {
  int from, to;
  MPI_Datatype out = layer(dim, sent), in = layer(dim, filled);
  MPI_Cart_shift(grid, dim, step, &from, &to);
  MPI_Sendrecv(src, 1, out, to, 0, src, 1, in, from, 0, grid, MPI_STATUS_IGNORE);
  MPI_Type_free(&out);
  MPI_Type_free(&in);
}

/* The bits of turn say which dimensions are periodic, and which a sub-grid keeps. */
static void grid(type int32, int turn) {
  int shape[3] = {0}, bits[] = {turn & 1, turn >> 1 & 1, turn >> 2 & 1}, coords[3], peers[30], n = 0;
  MPI_Comm comm, sub;
  MPI_Dims_create(ranks, 3, shape);
  MPI_Cart_create(WORLD, 3, shape, bits, 0, &comm);
  MPI_Cart_coords(comm, rank, 3, coords);
  record("Coords", "-", int32, turn, coords, 3);

  for (int dim = 0; dim < 3; dim++)
    for (int steps = -2; steps <= 2; steps++, n += 2) MPI_Cart_shift(comm, dim, steps, &peers[n], &peers[n + 1]);
  for (int i = 0; i < n; i++) peers[i] = peers[i] == MPI_PROC_NULL ? -1 : peers[i];
  record("Shift", "-", int32, turn, peers, n);

  int cells = sizes[0] * sizes[1] * sizes[2];
  fill(int32, cells);
  for (int dim = 0; dim < 3; dim++) {
    pass(comm, dim, -1, 1, sizes[dim] - 1);
    pass(comm, dim, +1, sizes[dim] - 2, 0);
  }
  record("Exchange", "-", int32, turn, src, cells);

  MPI_Datatype part = box((int[]){2, 3, 2}, (int[]){turn % 3, turn % 3, turn % 3});
  MPI_Sendrecv(src, 1, part, 0, 0, dst, 12, int32.mpi, 0, 0, MPI_COMM_SELF, MPI_STATUS_IGNORE);
  MPI_Type_free(&part);
  record("Subarray", "-", int32, turn, dst, 12);

  MPI_Cart_sub(comm, bits, &sub);
  members("Sub", int32, turn, sub);
  MPI_Comm_free(&comm);
}

int main(int argc, char **argv) {
  begin(argc, argv);
  const type int32 = {"int32", MPI_INT32_T, 4}, uint64 = {"uint64", MPI_UINT64_T, 8};
  const type types[] = {
      {"int8", MPI_INT8_T, 1},   {"int16", MPI_INT16_T, 2},   int32, {"int64", MPI_INT64_T, 8},
      {"uint8", MPI_UINT8_T, 1}, {"uint16", MPI_UINT16_T, 2}, {"uint32", MPI_UINT32_T, 4}, uint64,
      {"float32", MPI_FLOAT, 4}, {"float64", MPI_DOUBLE, 8},
  };
  const operator sum = {"sum", MPI_SUM, 0};
  const operator operators[] = {
      sum, {"prod", MPI_PROD, 0}, {"min", MPI_MIN, 0}, {"max", MPI_MAX, 0},
      {"and", MPI_BAND, 1}, {"or", MPI_BOR, 1}, {"xor", MPI_BXOR, 1},
  };
  operator composition = {"compose", MPI_OP_NULL, 0};
  MPI_Op_create(compose, 0, &composition.mpi);

  for (int t = 0; t < LENGTH(types); t++)
    for (int o = 0; o < LENGTH(operators); o++)
      if (!(operators[o].bitwise && is_float(types[t]))) reductions(types[t], operators[o], 131);
  for (int c = 0; c < LENGTH(counts); c++) {
    reductions(int32, sum, counts[c]);
    reductions(uint64, composition, counts[c]);
    moves(int32, counts[c]);
  }
  locations("minloc", MPI_MINLOC);
  locations("maxloc", MPI_MAXLOC);
  splits(int32);
  dims(int32);
  grid(int32, 1);
  grid(int32, 6);
  grid(int32, 7);

  MPI_Op_free(&composition.mpi);
  return end();
}
