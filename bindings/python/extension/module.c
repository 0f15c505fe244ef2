/* This file has the module, and its functions for communicators and memory. */
#include "core.h"

int parse_handle(PyObject *object, void *handle) {
  *(void **)handle = PyLong_AsVoidPtr(object);
  return !PyErr_Occurred();
}

PyObject *none_or_error(tagwireResult_t result) {
  return result == tagwireSuccess ? Py_NewRef(Py_None) : raise_last(result);
}

PyObject *request_for_comms(operation **op, int count) {
  PyObject *request = request_new(op);
  if (!request) return NULL;
  (*op)->comms = calloc(count > 0 ? (size_t)count : 1, sizeof(tagwireComm_t));
  if (!(*op)->comms) {
    Py_DECREF(request);
    return PyErr_NoMemory();
  }
  (*op)->comm_count = count;
  return request;
}

static PyObject *core_unique_id(PyObject *module, PyObject *unused) {
  tagwireUniqueId id;
  WITHOUT_GIL(result, tagwireGetUniqueId(&id))
  return result == tagwireSuccess ? PyBytes_FromStringAndSize(id.internal, sizeof id.internal) : raise_last(result);
}

/* The calls that start up keep the GIL, since they read the environment, which Python changes
 * under it. They only begin the work. */

static PyObject *core_init(PyObject *module, PyObject *unused) {
  operation *op;
  PyObject *request = request_for_comms(&op, 1);
  return request ? request_started(request, tagwireCommInit(op->comms, &op->handle)) : NULL;
}

static int parse_id(PyObject *object, void *id) {
  const char *bytes;
  Py_ssize_t len;
  if (!PyArg_Parse(object, "y#", &bytes, &len)) return 0;
  if (len != sizeof(tagwireUniqueId)) {
    PyErr_Format(PyExc_ValueError, "a unique id has %zu bytes, not %zd", sizeof(tagwireUniqueId), len);
    return 0;
  }
  memcpy(id, bytes, sizeof(tagwireUniqueId));
  return 1;
}

static PyObject *core_join(PyObject *module, PyObject *args) {
  int rank, size;
  tagwireUniqueId id;
  if (!PyArg_ParseTuple(args, "O&ii:join", parse_id, &id, &rank, &size)) return NULL;
  operation *op;
  PyObject *request = request_for_comms(&op, 1);
  return request ? request_started(request, tagwireCommInitRank(op->comms, size, id, rank, &op->handle)) : NULL;
}

static PyObject *core_local(PyObject *module, PyObject *args) {
  int size;
  if (!PyArg_ParseTuple(args, "i:local", &size)) return NULL;
  operation *op;
  PyObject *request = request_for_comms(&op, size);
  return request ? request_started(request, tagwireCommInitAll(op->comms, size, &op->handle)) : NULL;
}

/* Keeps the exception that a store has raised, to be the cause of the operation's. */
static const char *store_failed(operation *op) {
  PyObject *type, *traceback;
  Py_CLEAR(op->store_error);
  PyErr_Fetch(&type, &op->store_error, &traceback);
  PyErr_NormalizeException(&type, &op->store_error, &traceback);
  if (traceback) PyException_SetTraceback(op->store_error, traceback);
  Py_XDECREF(type);
  Py_XDECREF(traceback);
  return "it raised an exception";
}

static const char *store_set(void *context, const char *text) {
  operation *op = context;
  PyGILState_STATE gil = PyGILState_Ensure();
  PyObject *result = PyObject_CallMethod(op->store, "set", "s", text);
  const char *failure = result ? NULL : store_failed(op);
  Py_XDECREF(result);
  PyGILState_Release(gil);
  return failure;
}

static const char *store_get(void *context, char *room, size_t size) {
  operation *op = context;
  PyGILState_STATE gil = PyGILState_Ensure();
  PyObject *result = PyObject_CallMethod(op->store, "get", NULL);
  const char *text = !result ? NULL : result == Py_None ? "" : PyUnicode_AsUTF8AndSize(result, NULL);
  const char *failure = text ? NULL : store_failed(op);
  if (text) snprintf(room, size, "%s", text);
  Py_XDECREF(result);
  PyGILState_Release(gil);
  return failure;
}

static PyObject *core_join_store(PyObject *module, PyObject *args) {
  PyObject *object;
  int rank, size, one_host;
  if (!PyArg_ParseTuple(args, "Oiip:join_store", &object, &rank, &size, &one_host)) return NULL;
  operation *op;
  PyObject *request = request_for_comms(&op, 1);
  if (!request) return NULL;
  op->store = Py_NewRef(object);
  tagwireStore_t store = {store_set, store_get, op, one_host};
  return request_started(request, tagwireCommInitStore(op->comms, size, store, rank, &op->handle));
}

static PyObject *core_split(PyObject *module, PyObject *args) {
  tagwireComm_t comm;
  int color, key;
  if (!PyArg_ParseTuple(args, "O&ii:split", parse_handle, &comm, &color, &key)) return NULL;
  operation *op;
  PyObject *request = request_for_comms(&op, 1);
  return request ? request_started(request, tagwireCommSplit(comm, color, key, op->comms, &op->handle)) : NULL;
}

static PyObject *core_shrink(PyObject *module, PyObject *comm) {
  operation *op;
  PyObject *request = request_for_comms(&op, 1);
  return request ? request_started(request, tagwireCommShrink(PyLong_AsVoidPtr(comm), op->comms, &op->handle)) : NULL;
}

static PyObject *core_grow(PyObject *module, PyObject *args) {
  tagwireComm_t comm;
  tagwireUniqueId id;
  int size;
  if (!PyArg_ParseTuple(args, "O&O&i:grow", parse_handle, &comm, parse_id, &id, &size)) return NULL;
  operation *op;
  PyObject *request = request_for_comms(&op, 1);
  return request ? request_started(request, tagwireCommGrow(comm, size, id, op->comms, &op->handle)) : NULL;
}

static PyObject *core_restore(PyObject *module, PyObject *comm) {
  operation *op;
  PyObject *request = request_for_comms(&op, 1);
  return request ? request_started(request, tagwireCommRestore(PyLong_AsVoidPtr(comm), op->comms, &op->handle)) : NULL;
}

static PyObject *core_is_newcomer(PyObject *module, PyObject *object) {
  tagwireComm_t comm;
  int newcomer;
  if (!parse_handle(object, &comm)) return NULL;
  WITHOUT_GIL(result, tagwireCommIsNewcomer(comm, &newcomer))
  return result == tagwireSuccess ? PyBool_FromLong(newcomer) : raise_last(result);
}

static PyObject *core_destroy(PyObject *module, PyObject *comm) {
  operation *op;
  PyObject *request = request_new(&op);
  return request ? request_started(request, tagwireCommDestroy(PyLong_AsVoidPtr(comm), &op->handle)) : NULL;
}

static PyObject *core_abort(PyObject *module, PyObject *args) {
  tagwireComm_t comm;
  const char *reason;
  if (!PyArg_ParseTuple(args, "O&y:abort", parse_handle, &comm, &reason)) return NULL;
  WITHOUT_GIL(result, tagwireCommAbort(comm, reason))
  return none_or_error(result);
}

static PyObject *core_failed_ranks(PyObject *module, PyObject *args) {
  tagwireComm_t comm;
  int size, count = 0;
  if (!PyArg_ParseTuple(args, "O&i", parse_handle, &comm, &size)) return NULL;
  int *ranks = PyMem_Calloc((size_t)size, sizeof *ranks);
  if (!ranks) return PyErr_NoMemory();
  WITHOUT_GIL(result, tagwireCommFailedRanks(comm, ranks, &count))
  PyObject *list = result == tagwireSuccess ? PyList_New(count) : raise_last(result);
  for (int i = 0; list && i < count; i++) {
    PyObject *rank = PyLong_FromLong(ranks[i]);
    if (!rank || PyList_SetItem(list, i, rank) < 0) Py_CLEAR(list);
  }
  PyMem_Free(ranks);
  return list;
}

static PyObject *core_probe(PyObject *module, PyObject *args) {
  tagwireComm_t comm;
  int source, tag;
  double seconds;
  if (!PyArg_ParseTuple(args, "O&iid:probe", parse_handle, &comm, &source, &tag, &seconds)) return NULL;
  tagwireMessage_t message;
  tagwireStatus_t status;
  WITHOUT_GIL(result, tagwireProbe(source, tag, seconds, &message, &status, comm))
  if (result == tagwireInProgress) Py_RETURN_NONE;
  if (result != tagwireSuccess) return raise_last(result);
  return Py_BuildValue("NN", PyLong_FromVoidPtr(message), status_object(&status));
}

static PyObject *core_peek(PyObject *module, PyObject *args) {
  tagwireComm_t comm;
  int source, tag;
  double seconds;
  if (!PyArg_ParseTuple(args, "O&iid:peek", parse_handle, &comm, &source, &tag, &seconds)) return NULL;
  tagwireStatus_t status;
  WITHOUT_GIL(result, tagwirePeek(source, tag, seconds, &status, comm))
  if (result == tagwireInProgress) Py_RETURN_NONE;
  return result == tagwireSuccess ? status_object(&status) : raise_last(result);
}

static PyObject *core_reap(PyObject *module, PyObject *unused) {
  reap_abandoned(true);
  Py_RETURN_NONE;
}

/* An Allocation is memory from tagwireMemAlloc, which is freed once nothing views it. */
typedef struct {
  PyObject_HEAD
  void *data;
  Py_ssize_t size;
} allocation;

static PyTypeObject *allocation_type;

static int allocation_getbuffer(PyObject *self, Py_buffer *buffer, int flags) {
  allocation *a = (allocation *)self;
  return PyBuffer_FillInfo(buffer, self, a->data ? a->data : "", a->size, 0, flags);
}

static void allocation_dealloc(PyObject *self) {
  tagwireMemFree(((allocation *)self)->data); /* fails only after a fork, and the parent owns the pages */
  PyObject_Free(self);
  Py_DECREF(allocation_type);
}

static PyType_Slot allocation_slots[] = {{Py_bf_getbuffer, allocation_getbuffer}, {Py_tp_dealloc, allocation_dealloc}, {0}};

static PyType_Spec allocation_spec = {
    .name = "tagwire._core.Allocation",
    .basicsize = sizeof(allocation),
    .flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_DISALLOW_INSTANTIATION,
    .slots = allocation_slots,
};

static PyObject *core_alloc(PyObject *module, PyObject *args) {
  Py_ssize_t size;
  void *data;
  if (!PyArg_ParseTuple(args, "n:alloc", &size)) return NULL;
  WITHOUT_GIL(result, tagwireMemAlloc(&data, (size_t)size))
  if (result != tagwireSuccess) return raise_last(result);
  allocation *a = PyObject_New(allocation, allocation_type);
  if (!a) {
    tagwireMemFree(data);
    return NULL;
  }
  a->data = data;
  a->size = size;
  PyObject *bytes = PyMemoryView_FromObject((PyObject *)a);
  Py_DECREF(a);
  return bytes;
}

static PyMethodDef functions[] = {
    {"start", (PyCFunction)(void (*)(void))core_start, METH_FASTCALL, NULL},
    {"run", (PyCFunction)(void (*)(void))core_run, METH_FASTCALL, NULL},
    {"unique_id", core_unique_id, METH_NOARGS, NULL},
    {"init", core_init, METH_NOARGS, NULL},
    {"join", core_join, METH_VARARGS, NULL},
    {"join_store", core_join_store, METH_VARARGS, NULL},
    {"local", core_local, METH_VARARGS, NULL},
    {"split", core_split, METH_VARARGS, NULL},
    {"shrink", core_shrink, METH_O, NULL},
    {"grow", core_grow, METH_VARARGS, NULL},
    {"restore", core_restore, METH_O, NULL},
    {"is_newcomer", core_is_newcomer, METH_O, NULL},
    {"destroy", core_destroy, METH_O, NULL},
    {"abort", core_abort, METH_VARARGS, NULL},
    {"failed_ranks", core_failed_ranks, METH_VARARGS, NULL},
    {"probe", core_probe, METH_VARARGS, NULL},
    {"peek", core_peek, METH_VARARGS, NULL},
    {"reap", core_reap, METH_NOARGS, NULL},
    {"alloc", core_alloc, METH_VARARGS, NULL},
    {0},
};

static PyModuleDef definition = {PyModuleDef_HEAD_INIT, .m_name = "tagwire._core", .m_size = -1, .m_methods = functions};

PyMODINIT_FUNC PyInit__core(void) {
  pthread_atfork(NULL, NULL, note_fork);
  PyObject *calls = PyImport_ImportModule("tagwire._calls");
  raw_marker = calls ? PyObject_GetAttrString(calls, "RAW") : NULL;
  status_type = raw_marker ? PyObject_GetAttrString(calls, "Status") : NULL;
  Py_XDECREF(calls);
  request_type = status_type ? (PyTypeObject *)PyType_FromSpec(&request_spec) : NULL;
  allocation_type = request_type ? (PyTypeObject *)PyType_FromSpec(&allocation_spec) : NULL;
  part_type = allocation_type ? (PyTypeObject *)PyType_FromSpec(&part_spec) : NULL;
  PyObject *module = part_type ? PyModule_Create(&definition) : NULL;
  if (module && PyModule_AddFunctions(module, grid_functions) < 0) Py_CLEAR(module);
  if (module && PyModule_AddFunctions(module, window_functions) < 0) Py_CLEAR(module);
  return module;
}
