/* This file finds the memory and the element type of a Python object. */
#include "core.h"

#include <stdint.h>

PyObject *raw_marker;

/* The kinds of number, as DLPack numbers them. */
enum { SIGNED = 0, UNSIGNED = 1, FLOAT = 2, BFLOAT = 4, COMPLEX = 5, BOOL = 6, OTHER = -1 };

static const struct {
  int kind;
  size_t size;
} types[] = {
    [tagwireInt8] = {SIGNED, 1},       [tagwireUint8] = {UNSIGNED, 1},      [tagwireInt16] = {SIGNED, 2},
    [tagwireUint16] = {UNSIGNED, 2},   [tagwireInt32] = {SIGNED, 4},        [tagwireUint32] = {UNSIGNED, 4},
    [tagwireInt64] = {SIGNED, 8},      [tagwireUint64] = {UNSIGNED, 8},     [tagwireFloat16] = {FLOAT, 2},
    [tagwireBfloat16] = {BFLOAT, 2},   [tagwireFloat32] = {FLOAT, 4},       [tagwireFloat64] = {FLOAT, 8},
    [tagwireComplex64] = {COMPLEX, 8}, [tagwireComplex128] = {COMPLEX, 16}, [tagwireBool] = {BOOL, 1},
};

size_t type_size(tagwireDataType_t type) { return type <= tagwireBool ? types[type].size : 0; }

static void set_elements(view *v, int kind, size_t size, size_t bytes) {
  for (tagwireDataType_t type = tagwireInt8; type <= tagwireBool; type++) {
    if (types[type].kind == kind && types[type].size == size) {
      v->type = type;
      v->count = bytes >> __builtin_ctzl(size);
      return;
    }
  }
  v->type = tagwireUint8;
  v->count = bytes;
  v->opaque = true;
}

static bool refuse(PyObject *exception, const char *name, const char *why) {
  PyErr_Format(exception, "%s %s", name, why);
  return false;
}

#define READ_ONLY "is read-only, and the call writes to it"
#define NOT_CONTIGUOUS "is not contiguous in C order: pass a copy, such as numpy.ascontiguousarray makes"

/* Reports whether a format of module struct has Python objects or pointers, outside its field names. */
static bool has_pointers(const char *format) {
  bool in_name = false;
  for (; *format; format++) {
    in_name ^= *format == ':';
    if (!in_name && strchr("OP&z", *format)) return true;
  }
  return false;
}

static int kind_of(const char *format) {
  if (format[0] == 'Z' && format[1] && !format[2]) return COMPLEX;
  if (!format[0] || format[1]) return OTHER;
  switch (format[0]) {
    case 'b': case 'h': case 'i': case 'l': case 'q': case 'n': return SIGNED;
    case 'B': case 'H': case 'I': case 'L': case 'Q': case 'N': return UNSIGNED;
    case 'e': case 'f': case 'd': return FLOAT;
    case '?': return BOOL;
  }
  return OTHER;
}

static bool from_buffer(view *v, PyObject *object, bool writable, const char *name) {
  Py_buffer *b = &v->buffer;
  if (PyObject_GetBuffer(object, b, PyBUF_RECORDS_RO) < 0) return false;
  if (writable && b->readonly) return refuse(PyExc_ValueError, name, READ_ONLY);
  if (!PyBuffer_IsContiguous(b, 'C')) return refuse(PyExc_ValueError, name, NOT_CONTIGUOUS);

  const char *format = b->format ? b->format : "B";
  if (b->itemsize > 1 && (*format == '>' || *format == '!')) {
    return refuse(PyExc_TypeError, name, "is big-endian: convert it to this machine's byte order");
  }
  if (*format == '@' || *format == '=' || *format == '<' || *format == '>' || *format == '!') format++;
  int kind = kind_of(format);
  if (kind == OTHER && has_pointers(format)) {
    return refuse(PyExc_TypeError, name, "holds objects or pointers, which mean nothing to another rank");
  }
  v->data = b->buf;
  set_elements(v, kind, (size_t)b->itemsize, (size_t)b->len);
  return true;
}

/* The layouts of DLPack's DLTensor and DLManagedTensorVersioned. Its older DLManagedTensor starts
 * with a DLTensor. */
typedef struct {
  char *data;
  int32_t device_type, device_id, dimensions;
  uint8_t kind, bits;
  uint16_t lanes;
  int64_t *shape, *strides;
  uint64_t offset;
} dl_tensor;

typedef struct {
  uint32_t major, minor;
  void *context, *deleter;
  uint64_t flags;
  dl_tensor tensor;
} dl_versioned;

enum { DL_CPU = 1, DL_CUDA = 2, DL_CUDA_HOST = 3, DL_CUDA_MANAGED = 13 };
enum { DL_READ_ONLY = 1, DL_COPIED = 2 };

/* With no stream given, a producer on a GPU orders its work before the default stream. */
static PyObject *export_dlpack(PyObject *object) {
  PyObject *method = PyObject_GetAttrString(object, "__dlpack__"), *none = PyTuple_New(0);
  PyObject *options = Py_BuildValue("{s(ii)}", "max_version", 1, 0);
  PyObject *capsule = method && options ? PyObject_Call(method, none, options) : NULL;
  if (!capsule && method && PyErr_ExceptionMatches(PyExc_TypeError)) { /* it predates versions */
    PyErr_Clear();
    capsule = PyObject_CallNoArgs(method);
  }
  Py_XDECREF(method);
  Py_XDECREF(none);
  Py_XDECREF(options);
  return capsule;
}

/* The capsule is kept and never consumed, so its own destructor releases the tensor. */
static bool from_dlpack(view *v, PyObject *object, bool writable, const char *name) {
  v->owner = export_dlpack(object);
  if (!v->owner) return false;
  const dl_tensor *t;
  if (PyCapsule_IsValid(v->owner, "dltensor_versioned")) {
    const dl_versioned *versioned = PyCapsule_GetPointer(v->owner, "dltensor_versioned");
    if (versioned->major != 1) return refuse(PyExc_TypeError, name, "needs a later version of DLPack than 1");
    if (writable && versioned->flags & (DL_READ_ONLY | DL_COPIED)) return refuse(PyExc_ValueError, name, READ_ONLY);
    t = &versioned->tensor;
  } else if (!(t = PyCapsule_GetPointer(v->owner, "dltensor"))) {
    return false;
  }

  if (t->device_type == DL_CUDA || t->device_type == DL_CUDA_MANAGED) {
    v->stream = NULL;
  } else if (t->device_type != DL_CPU && t->device_type != DL_CUDA_HOST) {
    return refuse(PyExc_TypeError, name, "is neither in host memory nor on an NVIDIA GPU");
  }
  int64_t count = 1;
  bool contiguous = true;
  for (int i = t->dimensions - 1; i >= 0; i--) {
    contiguous = contiguous && (!t->strides || t->shape[i] == 1 || t->strides[i] == count);
    count *= t->shape[i];
  }
  if (!contiguous && count > 0) return refuse(PyExc_ValueError, name, NOT_CONTIGUOUS);
  if (t->bits * t->lanes % 8) return refuse(PyExc_TypeError, name, "has elements that are not whole bytes");
  size_t size = (size_t)t->bits * t->lanes / 8;
  v->data = t->data + t->offset;
  set_elements(v, t->lanes == 1 ? t->kind : OTHER, size, (size_t)count * size);
  return true;
}

static bool from_raw(view *v, PyObject *raw) {
  v->owner = Py_NewRef(raw);
  v->data = PyLong_AsVoidPtr(PyTuple_GetItem(raw, 2));
  v->count = PyLong_AsSize_t(PyTuple_GetItem(raw, 3));
  v->type = (tagwireDataType_t)PyLong_AsLong(PyTuple_GetItem(raw, 4));
  v->stream = PyLong_AsVoidPtr(PyTuple_GetItem(raw, 5));
  return !PyErr_Occurred();
}

bool view_acquire(view *v, PyObject *object, bool writable, const char *name) {
  v->stream = TAGWIRE_HOST;
  if (object == Py_None) return true;
  if (PyObject_CheckBuffer(object)) return from_buffer(v, object, writable, name);
  if (PyTuple_CheckExact(object) && PyTuple_Size(object) == 6 && PyTuple_GetItem(object, 0) == raw_marker) {
    return from_raw(v, object);
  }
  if (PyObject_HasAttrString(object, "__dlpack__")) return from_dlpack(v, object, writable, name);
  PyErr_Format(PyExc_TypeError, "%s must have the buffer protocol or DLPack, as a NumPy array does, and %R has neither",
               name, (PyObject *)Py_TYPE(object));
  return false;
}

void view_release(view *v) {
  if (v->buffer.obj) PyBuffer_Release(&v->buffer);
  Py_CLEAR(v->owner);
}
