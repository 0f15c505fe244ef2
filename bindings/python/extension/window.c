/* This file has the module's functions for windows, and the type that owns a rank's part. */
#include "core.h"

/* A Part is this rank's part of a window. It destroys the window once nothing views it. _window.py
 * closes the window's communicator before that, so the destruction waits for no other rank. */
typedef struct {
  PyObject_HEAD
  tagwireWin_t win; /* NULL until the window has been made */
  tagwireDataType_t type;
  Py_ssize_t count, element_size; /* a view's shape and strides point to these */
} part_object;

PyTypeObject *part_type;

/* The format of module struct for each type that has one. */
static const char *const formats[] = {
    [tagwireInt8] = "b",    [tagwireUint8] = "B",   [tagwireInt16] = "h",      [tagwireUint16] = "H",
    [tagwireInt32] = "i",   [tagwireUint32] = "I",  [tagwireInt64] = "q",      [tagwireUint64] = "Q",
    [tagwireFloat16] = "e", [tagwireFloat32] = "f", [tagwireFloat64] = "d",    [tagwireComplex64] = "Zf",
    [tagwireComplex128] = "Zd", [tagwireBool] = "?",
};

static int part_getbuffer(PyObject *self, Py_buffer *buffer, int flags) {
  part_object *part = (part_object *)self;
  void *base;
  size_t count;
  tagwireResult_t result = tagwireWinLocal(part->win, &base, &count);
  if (result != tagwireSuccess) {
    buffer->obj = raise_last(result);
    return -1;
  }
  if (PyBuffer_FillInfo(buffer, self, base, part->count * part->element_size, 0, flags) < 0) return -1;
  buffer->itemsize = part->element_size;
  if (buffer->format) buffer->format = (char *)formats[part->type];
  if (buffer->shape) buffer->shape = &part->count;
  if (buffer->strides) buffer->strides = &part->element_size;
  return 0;
}

static void part_dealloc(PyObject *self) {
  tagwireWin_t win = ((part_object *)self)->win;
  Py_BEGIN_ALLOW_THREADS
  if (win) tagwireWinDestroy(win, NULL); /* if it fails, the pages stay until the process exits */
  Py_END_ALLOW_THREADS
  PyObject_Free(self);
  Py_DECREF(part_type);
}

static PyType_Slot part_slots[] = {{Py_bf_getbuffer, part_getbuffer}, {Py_tp_dealloc, part_dealloc}, {0}};

PyType_Spec part_spec = {
    .name = "tagwire._core.Part",
    .basicsize = sizeof(part_object),
    .flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_DISALLOW_INSTANTIATION,
    .slots = part_slots,
};

static PyObject *window_create(PyObject *module, PyObject *args) {
  tagwireComm_t comm;
  Py_ssize_t count;
  unsigned type;
  if (!PyArg_ParseTuple(args, "O&nI:window", parse_handle, &comm, &count, &type)) return NULL;
  part_object *part = PyObject_New(part_object, part_type);
  if (!part) return NULL;
  part->win = NULL;
  part->type = type;
  part->count = count;
  part->element_size = (Py_ssize_t)type_size(type);

  operation *op;
  PyObject *request = request_new(&op);
  if (request) {
    op->recv.owner = Py_NewRef((PyObject *)part); /* the library writes to it until the call completes */
    request = request_started(request, tagwireWinCreate(comm, (size_t)count, type, &part->win, &op->handle));
  }
  PyObject *both = request ? Py_BuildValue("ON", part, request) : NULL;
  Py_DECREF(part);
  return both;
}

static PyObject *window_count(PyObject *module, PyObject *args) {
  part_object *part;
  int rank;
  size_t count;
  if (!PyArg_ParseTuple(args, "O!i:count", part_type, &part, &rank)) return NULL;
  tagwireResult_t result = tagwireWinCount(part->win, rank, &count);
  return result == tagwireSuccess ? PyLong_FromSize_t(count) : raise_last(result);
}

/* In the order of _window.py. */
typedef enum { PUT, GET, ACCUMULATE, PUT_SIGNAL, FETCH_AND_OP, COMPARE_AND_SWAP, ATOMIC_LOAD, FLUSH, FLUSH_ALL } access_kind;

typedef struct {
  int kind;
  part_object *part;
  int rank, signal;
  Py_ssize_t offset;
  tagwireRedOp_t op;
} window_access;

/* Returns false if it has raised. */
static bool parse_access(window_access *a, view *buf, PyObject *args) {
  PyObject *object, *op;
  if (!PyArg_ParseTuple(args, "iO!OinOi", &a->kind, part_type, &a->part, &object, &a->rank, &a->offset, &op, &a->signal) ||
      !parse_op(op, &a->op) || !view_acquire(buf, object, a->kind == GET, "buf")) {
    return false;
  }
  const char *problem = NULL;
  if (buf->stream != TAGWIRE_HOST) {
    problem = "buf is on a GPU, and windows take only host memory";
  } else if (buf->type && (buf->type != a->part->type || buf->opaque)) {
    problem = "buf and the window have different types of element";
  }
  if (problem) PyErr_SetString(PyExc_TypeError, problem);
  return !problem;
}

/* An atomic's buffer holds its operands, and its first element gets the result. */
static tagwireResult_t submit(const window_access *a, const view *buf, tagwireRequest_t *out) {
  tagwireWin_t win = a->part->win;
  tagwireDataType_t type = a->part->type;
  size_t offset = (size_t)a->offset;
  char *data = buf->data;
  switch ((access_kind)a->kind) {
    case PUT: return tagwirePut(data, buf->count, type, a->rank, offset, win, out);
    case GET: return tagwireGet(data, buf->count, type, a->rank, offset, win, out);
    case ACCUMULATE: return tagwireAccumulate(data, buf->count, type, a->op, a->rank, offset, win, out);
    case PUT_SIGNAL: return tagwirePutSignal(data, buf->count, type, a->rank, offset, a->signal, win, out);
    case FETCH_AND_OP: return tagwireFetchAndOp(data, data, type, a->op, a->rank, offset, win, out);
    case COMPARE_AND_SWAP: return tagwireCompareAndSwap(data, data + type_size(type), data, type, a->rank, offset, win, out);
    case ATOMIC_LOAD: return tagwireAtomicLoad(data, type, a->rank, offset, win, out);
    case FLUSH: return tagwireWinFlush(win, a->rank, out);
    case FLUSH_ALL: break;
  }
  return tagwireWinFlushAll(win, out);
}

static PyObject *window_start(PyObject *module, PyObject *args) {
  window_access a = {0};
  operation *op;
  PyObject *request = request_new(&op);
  if (!request) return NULL;
  if (!parse_access(&a, &op->recv, args)) {
    Py_DECREF(request);
    return NULL;
  }
  WITHOUT_GIL(result, submit(&a, &op->recv, &op->handle))
  return request_started(request, result);
}

static PyObject *window_run(PyObject *module, PyObject *args) {
  window_access a = {0};
  view buf = {0};
  PyObject *none = NULL;
  if (parse_access(&a, &buf, args)) {
    WITHOUT_GIL(result, submit(&a, &buf, NULL))
    none = none_or_error(result);
  }
  view_release(&buf);
  return none;
}

/* The signal's value comes back as the count of the request's status. */
static PyObject *window_wait_signal(PyObject *module, PyObject *args) {
  part_object *part;
  int signal;
  Py_ssize_t at_least;
  if (!PyArg_ParseTuple(args, "O!in:wait_signal", part_type, &part, &signal, &at_least)) return NULL;
  operation *op;
  PyObject *request = request_new(&op);
  size_t bound = at_least < 0 ? 0 : (size_t)at_least;
  return request ? request_started(request, tagwireWaitSignal(signal, bound, &op->status.count, part->win, &op->handle)) : NULL;
}

PyMethodDef window_functions[] = {
    {"window_create", window_create, METH_VARARGS, NULL},
    {"window_count", window_count, METH_VARARGS, NULL},
    {"window_start", window_start, METH_VARARGS, NULL},
    {"window_run", window_run, METH_VARARGS, NULL},
    {"window_wait_signal", window_wait_signal, METH_VARARGS, NULL},
    {0},
};
