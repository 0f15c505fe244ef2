/* This file has the module's functions for grids, apart from the exchanges, which call.c starts. */
#include "core.h"

/* A number for each dimension. */
typedef struct {
  size_t len;
  int each[TAGWIRE_MAX_DIMS];
} int_list;

/* Is a converter for PyArg_ParseTuple. The entries past the sequence's end are zero. */
static int parse_list(PyObject *object, void *out) {
  int_list *list = out;
  Py_ssize_t len = PySequence_Size(object);
  if (len > TAGWIRE_MAX_DIMS) PyErr_Format(PyExc_ValueError, "a grid has at most %d dimensions, and not %zd", TAGWIRE_MAX_DIMS, len);
  *list = (int_list){.len = (size_t)len};
  for (Py_ssize_t i = 0; i < len && !PyErr_Occurred(); i++) {
    PyObject *item = PySequence_GetItem(object, i);
    if (item) parse_int(item, &list->each[i], "number");
    Py_XDECREF(item);
  }
  return !PyErr_Occurred();
}

static PyObject *tuple_of(const int *values, size_t len) {
  PyObject *tuple = PyTuple_New((Py_ssize_t)len);
  for (size_t i = 0; tuple && i < len; i++) {
    PyObject *item = PyLong_FromLong(values[i]);
    if (!item || PyTuple_SetItem(tuple, (Py_ssize_t)i, item) < 0) Py_CLEAR(tuple);
  }
  return tuple;
}

static PyObject *grid_dims(PyObject *module, PyObject *args) {
  int size;
  int_list dims;
  if (!PyArg_ParseTuple(args, "iO&:grid_dims", &size, parse_list, &dims)) return NULL;
  tagwireResult_t result = tagwireGridDims(size, dims.len, dims.each);
  return result == tagwireSuccess ? tuple_of(dims.each, dims.len) : raise_last(result);
}

static PyObject *grid_create(PyObject *module, PyObject *args) {
  tagwireComm_t comm;
  int_list dims, periodic;
  if (!PyArg_ParseTuple(args, "O&O&O&:grid", parse_handle, &comm, parse_list, &dims, parse_list, &periodic)) return NULL;
  operation *op;
  PyObject *request = request_for_comms(&op, 1);
  return request ? request_started(request, tagwireGridCreate(comm, dims.len, dims.each, periodic.each, op->comms, &op->handle)) : NULL;
}

static PyObject *grid_sub(PyObject *module, PyObject *args) {
  tagwireComm_t grid;
  int_list keep;
  if (!PyArg_ParseTuple(args, "O&O&:sub", parse_handle, &grid, parse_list, &keep)) return NULL;
  operation *op;
  PyObject *request = request_for_comms(&op, 1);
  return request ? request_started(request, tagwireGridSub(grid, keep.each, op->comms, &op->handle)) : NULL;
}

static PyObject *grid_get(PyObject *module, PyObject *grid) {
  int_list dims, periodic;
  tagwireResult_t result = tagwireGridGet(PyLong_AsVoidPtr(grid), &dims.len, dims.each, periodic.each);
  if (result != tagwireSuccess) return raise_last(result);
  return Py_BuildValue("NN", tuple_of(dims.each, dims.len), tuple_of(periodic.each, dims.len));
}

static PyObject *grid_coords(PyObject *module, PyObject *args) {
  tagwireComm_t grid;
  int rank;
  int_list coords;
  if (!PyArg_ParseTuple(args, "O&i:coords_of", parse_handle, &grid, &rank)) return NULL;
  tagwireResult_t result = tagwireGridGet(grid, &coords.len, NULL, NULL);
  if (result == tagwireSuccess) result = tagwireGridCoords(grid, rank, coords.each);
  return result == tagwireSuccess ? tuple_of(coords.each, coords.len) : raise_last(result);
}

static PyObject *grid_rank(PyObject *module, PyObject *args) {
  tagwireComm_t grid;
  int rank;
  int_list coords;
  if (!PyArg_ParseTuple(args, "O&O&:rank_at", parse_handle, &grid, parse_list, &coords)) return NULL;
  tagwireResult_t result = tagwireGridRank(grid, coords.each, &rank);
  return result == tagwireSuccess ? PyLong_FromLong(rank) : raise_last(result);
}

static PyObject *grid_shift(PyObject *module, PyObject *args) {
  tagwireComm_t grid;
  int dim, steps, ranks[2];
  if (!PyArg_ParseTuple(args, "O&ii:shift", parse_handle, &grid, &dim, &steps)) return NULL;
  tagwireResult_t result = tagwireGridShift(grid, dim, steps, &ranks[0], &ranks[1]);
  return result == tagwireSuccess ? tuple_of(ranks, 2) : raise_last(result);
}

PyMethodDef grid_functions[] = {
    {"grid_dims", grid_dims, METH_VARARGS, NULL},
    {"grid_create", grid_create, METH_VARARGS, NULL},
    {"grid_sub", grid_sub, METH_VARARGS, NULL},
    {"grid_get", grid_get, METH_O, NULL},
    {"grid_coords", grid_coords, METH_VARARGS, NULL},
    {"grid_rank", grid_rank, METH_VARARGS, NULL},
    {"grid_shift", grid_shift, METH_VARARGS, NULL},
    {0},
};
