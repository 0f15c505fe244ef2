/* This file starts sends, receives and collectives. The C API trusts its counts, so they are
 * checked here against the true lengths of the buffers. */
#include "core.h"

/* In the order of _calls.py. */
typedef enum {
  SEND, RECV, RECV_MESSAGE, BARRIER, BCAST, ALLREDUCE, REDUCE, SCAN, REDUCE_SCATTER, ALLGATHER, ALLTOALL,
  GATHER, SCATTER, REDUCE_SCATTERV, ALLGATHERV, ALLTOALLV, GATHERV, SCATTERV, EXSCAN, EXCHANGE, EXCHANGE_HALO
} call_kind;

typedef struct {
  size_t *each;
  size_t total, own;
} count_list;

typedef struct {
  call_kind kind;
  void *comm; /* or the message */
  int rank, size;
  int peer; /* or the root, or the number of a grid's dimensions */
  int tag;  /* or the width of a halo */
  tagwireRedOp_t op;
  count_list sendcounts, recvcounts;
} call;

bool parse_int(PyObject *object, int *value, const char *name) {
  long n = PyLong_AsLong(object);
  *value = (int)n;
  if (n == -1 && PyErr_Occurred()) return false;
  if (n == *value) return true;
  PyErr_Format(PyExc_ValueError, "the %s, %ld, is out of range", name, n);
  return false;
}

bool parse_op(PyObject *object, tagwireRedOp_t *op) {
  if (object == Py_None) return true;
  if (!PyTuple_Check(object) || PyTuple_Size(object) != 2) {
    PyErr_Format(PyExc_TypeError, "op must be an operator, such as tagwire.SUM, and not %R", object);
    return false;
  }
  op->factor = PyFloat_AsDouble(PyTuple_GetItem(object, 1));
  return !PyErr_Occurred() && parse_int(PyTuple_GetItem(object, 0), &op->code, "operator");
}

/* Parses a count for each rank, or in an exchange for each face or dimension. */
static bool parse_counts(const call *c, PyObject *object, count_list *list, const char *name) {
  int want = c->kind == EXCHANGE ? 2 * c->peer : c->kind == EXCHANGE_HALO ? c->peer : c->size;
  const char *things = c->kind == EXCHANGE ? "faces" : c->kind == EXCHANGE_HALO ? "dimensions" : "ranks";
  Py_ssize_t n = PyObject_HasAttrString(object, "__len__") ? PySequence_Size(object) : 0;
  if (n != want) {
    if (n >= 0) PyErr_Format(PyExc_ValueError, "%s needs a count for each of %d %s, and has %zd", name, want, things, n);
    return false;
  }
  list->each = PyMem_Calloc((size_t)n, sizeof *list->each);
  if (!list->each) return PyErr_NoMemory() != NULL;
  for (int rank = 0; rank < n; rank++) {
    PyObject *item = PySequence_GetItem(object, rank);
    Py_ssize_t count = item ? PyNumber_AsSsize_t(item, NULL) : -1;
    Py_XDECREF(item);
    if (count < 0 || (size_t)count > PY_SSIZE_T_MAX - list->total) {
      if (!PyErr_Occurred()) PyErr_Format(PyExc_ValueError, "%s[%d] is %zd, which is out of range", name, rank, count);
      return false;
    }
    list->each[rank] = (size_t)count;
    list->total += (size_t)count;
    if (rank == c->rank) list->own = (size_t)count;
  }
  return true;
}

static bool needs(const view *v, size_t count, const char *name) {
  if (v->count == count) return true;
  PyErr_Format(PyExc_ValueError, "%s has %zu elements, and needs exactly %zu", name, v->count, count);
  return false;
}

/* Returns the number of elements in an array of a shape, or SIZE_MAX if that overflows. */
static size_t product(const size_t *shape, int ndims) {
  size_t count = 1;
  for (int dim = 0; dim < ndims; dim++) {
    if (__builtin_mul_overflow(count, shape[dim], &count)) return SIZE_MAX;
  }
  return count;
}

static bool lengths_fit(const call *c, const view *send, const view *recv) {
  size_t size = (size_t)c->size, want_send = send->count, want_recv = recv->count;
  bool at_root = c->peer == c->rank;
  switch (c->kind) {
    case SEND: case RECV: case RECV_MESSAGE: case BARRIER: case BCAST: break;
    case ALLREDUCE: case SCAN: case EXSCAN: want_recv = send->count; break;
    case REDUCE: want_recv = at_root * send->count; break;
    case REDUCE_SCATTER: want_send = size * recv->count; break;
    case ALLGATHER: want_recv = size * send->count; break;
    case ALLTOALL: want_send = want_recv = (send->count + size - 1) / size * size; break;
    case GATHER: want_recv = at_root * size * send->count; break;
    case SCATTER: want_send = at_root * size * recv->count; break;
    case REDUCE_SCATTERV: want_send = c->sendcounts.total, want_recv = c->sendcounts.own; break;
    case ALLGATHERV: want_send = c->recvcounts.own, want_recv = c->recvcounts.total; break;
    case ALLTOALLV: case EXCHANGE: want_send = c->sendcounts.total, want_recv = c->recvcounts.total; break;
    case GATHERV: want_recv = c->recvcounts.total; break;
    case SCATTERV: want_send = c->sendcounts.total; break;
    case EXCHANGE_HALO: want_recv = product(c->recvcounts.each, c->peer); break;
  }
  return needs(send, want_send, "sendbuf") && needs(recv, want_recv, "recvbuf");
}

static bool types_fit(const call *c, const view *send, const view *recv) {
  const char *problem = NULL;
  if (c->kind == EXCHANGE_HALO && (recv->opaque || recv->stream != TAGWIRE_HOST)) {
    problem = "the array must be in host memory, and have a type of element that tagwire knows";
  } else if (send->type && recv->type && send->type != recv->type) {
    problem = "sendbuf and recvbuf have different types of element";
  } else if (send->type && recv->type && (send->stream == TAGWIRE_HOST) != (recv->stream == TAGWIRE_HOST)) {
    problem = "one of sendbuf and recvbuf is on a GPU, and the other is not";
  } else if (c->op.code && send->opaque) {
    problem = "sendbuf has a type of element that tagwire cannot reduce";
  }
  if (problem) PyErr_SetString(PyExc_TypeError, problem);
  return !problem;
}

/* Cuts the buffers into a block for each face. */
static tagwireResult_t exchange(const call *c, operation *op, tagwireDataType_t type, tagwireStream_t stream, tagwireRequest_t *out) {
  tagwireFace_t faces[2 * TAGWIRE_MAX_DIMS];
  char *send = op->send.data, *recv = op->recv.data;
  for (int i = 0; i < 2 * c->peer; i++) {
    faces[i] = (tagwireFace_t){send, c->sendcounts.each[i], recv, c->recvcounts.each[i]};
    send += faces[i].sendcount * type_size(type);
    recv += faces[i].recvcount * type_size(type);
  }
  return tagwireGridExchange(faces, type, c->comm, stream, out);
}

static tagwireResult_t submit(const call *c, operation *op, tagwireRequest_t *out) {
  const view *typed = op->send.type ? &op->send : &op->recv;
  tagwireDataType_t type = typed->type ? typed->type : tagwireUint8;
  tagwireStream_t stream = typed->stream;
  void *send = op->send.data, *recv = op->recv.data;
  size_t sends = op->send.count, recvs = op->recv.count;
  const size_t *sendcounts = c->sendcounts.each, *recvcounts = c->recvcounts.each;
  switch (c->kind) {
    case SEND: return tagwireSend(send, sends, type, c->peer, c->tag, c->comm, stream, out);
    case RECV: return tagwireRecv(recv, recvs, type, c->peer, c->tag, &op->status, c->comm, stream, out);
    case RECV_MESSAGE: return tagwireRecvMessage(recv, recvs, type, c->comm, &op->status, stream, out);
    case BARRIER: break;
    case BCAST: return tagwireBroadcast(recv, recvs, type, c->peer, c->comm, stream, out);
    case ALLREDUCE: return tagwireAllReduce(send, recv, sends, type, c->op, c->comm, stream, out);
    case REDUCE: return tagwireReduce(send, recv, sends, type, c->op, c->peer, c->comm, stream, out);
    case SCAN: return tagwireScan(send, recv, sends, type, c->op, c->comm, stream, out);
    case REDUCE_SCATTER: return tagwireReduceScatter(send, recv, recvs, type, c->op, c->comm, stream, out);
    case ALLGATHER: return tagwireAllGather(send, recv, sends, type, c->comm, stream, out);
    case ALLTOALL: return tagwireAllToAll(send, recv, sends / (size_t)c->size, type, c->comm, stream, out);
    case GATHER: return tagwireGather(send, recv, sends, type, c->peer, c->comm, stream, out);
    case SCATTER: return tagwireScatter(send, recv, recvs, type, c->peer, c->comm, stream, out);
    case REDUCE_SCATTERV: return tagwireReduceScatterV(send, sendcounts, recv, type, c->op, c->comm, stream, out);
    case ALLGATHERV: return tagwireAllGatherV(send, recv, recvcounts, type, c->comm, stream, out);
    case ALLTOALLV: return tagwireAllToAllV(send, sendcounts, recv, recvcounts, type, c->comm, stream, out);
    case GATHERV: return tagwireGatherV(send, sends, recv, recvcounts, type, c->peer, c->comm, stream, out);
    case SCATTERV: return tagwireScatterV(send, sendcounts, recv, recvs, type, c->peer, c->comm, stream, out);
    case EXSCAN: return tagwireExScan(send, recv, sends, type, c->op, c->comm, stream, out);
    case EXCHANGE: return exchange(c, op, type, stream, out);
    case EXCHANGE_HALO: return tagwireGridExchangeHalo(recv, recvcounts, (size_t)c->tag, type, c->comm, out);
  }
  return tagwireBarrier(c->comm, out);
}

enum { ARG_KIND, ARG_COMM, ARG_SEND, ARG_RECV, ARG_PEER, ARG_TAG, ARG_OP, ARG_SENDCOUNTS, ARG_RECVCOUNTS, ARG_TIMEOUT };

/* Parses the arguments. Those that only the root uses are left alone on other ranks. */
static bool prepare(call *c, operation *op, PyObject *const *args) {
  c->kind = (call_kind)PyLong_AsLong(args[ARG_KIND]);
  c->comm = PyLong_AsVoidPtr(PyTuple_GetItem(args[ARG_COMM], 0));
  c->rank = (int)PyLong_AsLong(PyTuple_GetItem(args[ARG_COMM], 1));
  c->size = (int)PyLong_AsLong(PyTuple_GetItem(args[ARG_COMM], 2));
  if (!parse_int(args[ARG_PEER], &c->peer, "rank") || !parse_int(args[ARG_TAG], &c->tag, "tag") ||
      !parse_op(args[ARG_OP], &c->op)) {
    return false;
  }
  call_kind k = c->kind;
  bool at_root = c->peer == c->rank;
  bool sends = at_root || (k != SCATTER && k != SCATTERV);
  bool receives = at_root || (k != REDUCE && k != GATHER && k != GATHERV);
  bool has_sendcounts = sends && (k == REDUCE_SCATTERV || k == ALLTOALLV || k == SCATTERV || k == EXCHANGE);
  bool has_recvcounts = receives && (k == ALLGATHERV || k == ALLTOALLV || k == GATHERV || k == EXCHANGE || k == EXCHANGE_HALO);
  bool one_buffer = k <= BCAST || k == EXCHANGE_HALO;
  return view_acquire(&op->send, sends ? args[ARG_SEND] : Py_None, false, one_buffer ? "buf" : "sendbuf") &&
         view_acquire(&op->recv, receives ? args[ARG_RECV] : Py_None, k != BCAST || !at_root, one_buffer ? "buf" : "recvbuf") &&
         (!has_sendcounts || parse_counts(c, args[ARG_SENDCOUNTS], &c->sendcounts, "sendcounts")) &&
         (!has_recvcounts || parse_counts(c, args[ARG_RECVCOUNTS], &c->recvcounts, "recvcounts")) &&
         types_fit(c, &op->send, &op->recv) && lengths_fit(c, &op->send, &op->recv);
}

/* Returns false if it has raised. */
static bool start(operation *op, PyObject *const *args, tagwireRequest_t *out) {
  call c = {0};
  bool started = prepare(&c, op, args);
  if (started) {
    /* Starting a short call takes some microseconds at most, and releasing the GIL would add a tenth. */
    bool is_short = op->send.count + op->recv.count <= 512 && op->send.stream == TAGWIRE_HOST && op->recv.stream == TAGWIRE_HOST;
    PyThreadState *thread = is_short ? NULL : PyEval_SaveThread();
    tagwireResult_t result = submit(&c, op, out);
    if (thread) PyEval_RestoreThread(thread);
    started = result == tagwireSuccess || raise_last(result);
  }
  if (c.sendcounts.each || c.recvcounts.each) {
    PyMem_Free(c.sendcounts.each);
    PyMem_Free(c.recvcounts.each);
  }
  return started;
}

PyObject *core_start(PyObject *module, PyObject *const *args, Py_ssize_t nargs) {
  if (nargs != ARG_TIMEOUT) return PyErr_Format(PyExc_TypeError, "start takes %d arguments", ARG_TIMEOUT);
  operation *op;
  PyObject *request = request_new(&op);
  if (request && !start(op, args, &op->handle)) Py_CLEAR(request);
  return request;
}

PyObject *core_run(PyObject *module, PyObject *const *args, Py_ssize_t nargs) {
  if (nargs != ARG_TIMEOUT + 1) return PyErr_Format(PyExc_TypeError, "run takes %d arguments", ARG_TIMEOUT + 1);
  operation op = {.waiting = PTHREAD_MUTEX_INITIALIZER};
  double seconds;
  reap_abandoned(false);
  bool succeeded = parse_seconds(args[ARG_TIMEOUT], &seconds) && start(&op, args, TAGWIRE_IF_SLOW(&op.handle)) &&
                   (!op.handle || operation_wait_or_cancel(&op, seconds));
  operation_clear(&op);
  if (!succeeded) return NULL;
  long kind = PyLong_AsLong(args[ARG_KIND]);
  return kind == RECV || kind == RECV_MESSAGE ? status_object(&op.status) : Py_NewRef(Py_None);
}
