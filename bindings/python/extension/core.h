/* The extension tagwire._core. It gets at the memory of Python objects, checks their lengths, and
 * waits without the GIL. _core.pyi lists what it offers, and package tagwire builds on that. */
#ifndef CORE_H
#define CORE_H

#define Py_LIMITED_API 0x030b0000
#define PY_SSIZE_T_CLEAN
#include <Python.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <tagwire.h>

/* Makes a call that has a result, without the GIL. */
#define WITHOUT_GIL(result, call) \
  tagwireResult_t result;         \
  Py_BEGIN_ALLOW_THREADS          \
  result = (call);                \
  Py_END_ALLOW_THREADS

/* view.c */

/* The memory of an argument, which stays valid until view_release. */
typedef struct {
  void *data;
  size_t count;
  tagwireDataType_t type; /* zero if there is no argument */
  bool opaque;            /* its elements are of a type that tagwire lacks, and count as bytes */
  tagwireStream_t stream;
  Py_buffer buffer; /* if its obj is set */
  PyObject *owner;
} view;

/* As the first item of a tuple, it says that the rest describe memory. See _calls.py. */
extern PyObject *raw_marker;

/* v is zeroed. None leaves it so. Returns false if it has raised an exception. */
bool view_acquire(view *v, PyObject *object, bool writable, const char *name);
void view_release(view *v);
/* Returns the bytes in an element, or zero if there is no such type. */
size_t type_size(tagwireDataType_t type);

/* request.c */

/* A call that has started, with all that the library may touch until it has completed. */
typedef struct operation {
  tagwireRequest_t handle;
  view send, recv;
  tagwireStatus_t status;
  tagwireComm_t *comms; /* those that it makes, until Python has them */
  int comm_count;
  PyObject *store, *store_error;

  pthread_mutex_t waiting; /* held, without the GIL, by the thread that waits in the library */
  _Atomic bool completed;
  tagwireResult_t result;
  int rank;   /* at fault */
  char *text; /* of its failure */

  struct operation *next; /* among the abandoned */
} operation;

extern PyObject *status_type;
extern PyTypeObject *request_type;
extern PyType_Spec request_spec;

/* Returns a Request with a new operation, or NULL. */
PyObject *request_new(operation **op);
/* Returns the request if its call has started. Otherwise it drops the request and raises. */
PyObject *request_started(PyObject *request, tagwireResult_t result);
/* Raises this thread's last error, and returns NULL. */
PyObject *raise_last(tagwireResult_t result);
/* Returns a tagwire.Status. */
PyObject *status_object(const tagwireStatus_t *status);
/* Waits for an operation, and cancels it if that is interrupted. Returns false if it has raised. */
bool operation_wait_or_cancel(operation *op, double seconds);
/* Lets go of what an operation that is not pending holds. */
void operation_clear(operation *op);
/* Is called in a forked child. */
void note_fork(void);
bool parse_seconds(PyObject *timeout, double *seconds);
/* Frees the operations that have completed since their Requests were dropped. */
void reap_abandoned(bool all);

/* module.c */

/* Is a converter for PyArg_ParseTuple. */
int parse_handle(PyObject *object, void *handle);
PyObject *none_or_error(tagwireResult_t result);
/* Returns a Request whose operation has room for some new communicators. */
PyObject *request_for_comms(operation **op, int count);

/* grid.c */

extern PyMethodDef grid_functions[];

/* window.c */

extern PyMethodDef window_functions[];
extern PyTypeObject *part_type;
extern PyType_Spec part_spec;

/* call.c */

bool parse_int(PyObject *object, int *value, const char *name);
/* None leaves op alone. */
bool parse_op(PyObject *object, tagwireRedOp_t *op);
PyObject *core_start(PyObject *module, PyObject *const *args, Py_ssize_t nargs);
PyObject *core_run(PyObject *module, PyObject *const *args, Py_ssize_t nargs);

#endif
