// The base of traced functions. It finds the program for a call that is like an earlier one without
// running any Python; see tapeflow._src.functions.shortcuts.
#include "bindings/traced_type.h"

#include <bit>
#include <cstring>

#include "bindings/buffer_protocol.h"
#include "bindings/context.h"
#include "bindings/program_type.h"

// After Python.h, which the headers above bring.
#include <structmember.h>

namespace tapeflow {
namespace {

constexpr int kDeepestArgument = 32;

struct TracedObject {
  PyObject_HEAD Py_ssize_t call_count;
};

int64_t shortcut_epoch = 0;

// Writes down all that tells one kind of call from another, and collects the call's tensors.
class CallReader {
 public:
  // False if the call can have no shortcut.
  bool read(PyObject* arguments, PyObject* keywords) {
    const Context& context = current_context();
    words_.push_back(shortcut_epoch * 2 + !context.recorders.empty());
    return !context.executor && add(arguments, 0) && (!keywords || add(keywords, 0));
  }

  // A call is usually like the one before, whose key has been hashed already.
  nb::object key() const {
    static PyObject* last = nullptr;
    const size_t bytes = words_.size() * sizeof(int64_t);
    const bool is_same = last && static_cast<size_t>(PyBytes_Size(last)) == bytes &&
                         std::memcmp(PyBytes_AsString(last), words_.begin(), bytes) == 0;
    if (!is_same) Py_XDECREF(std::exchange(last, nb::bytes(words_.begin(), bytes).release().ptr()));
    return nb::borrow(last);
  }

  References tensors;

 private:
  bool add(PyObject* value, int depth) {
    if (is_tensor(value)) return !fields(value).handle && add_tensor(nb::borrow(value));
    words_.push_back(reinterpret_cast<intptr_t>(Py_TYPE(value)));
    if (PyTuple_Check(value) || PyList_CheckExact(value) || PyDict_CheckExact(value))
      return depth < kDeepestArgument && add_items(value, depth + 1);
    if (PyFloat_CheckExact(value)) {
      words_.push_back(std::bit_cast<int64_t>(PyFloat_AsDouble(value)));
    } else if (PyLong_CheckExact(value)) {
      int overflow = 0;
      words_.push_back(PyLong_AsLongLongAndOverflow(value, &overflow));
      return !overflow;
    } else if (PyUnicode_CheckExact(value)) {
      return add_text(value);
    } else if (std::optional<Array> array = import_buffer(value)) {
      return add_tensor(make_tensor(std::move(*array)));
    } else {
      words_.push_back(reinterpret_cast<intptr_t>(value));
    }
    return true;
  }

  bool add_items(PyObject* items, int depth) {
    if (PyTuple_Check(items)) {
      const Py_ssize_t count = PyTuple_Size(items);
      words_.push_back(count);
      for (Py_ssize_t i = 0; i < count; ++i) {
        if (!add(PyTuple_GetItem(items, i), depth)) return false;
      }
      return true;
    }
    words_.push_back(PyObject_Size(items));
    // An object's buffer may be given by Python code that changes the list or dict.
    if (PyDict_Check(items)) {
      PyObject *key, *value;
      for (Py_ssize_t place = 0; PyDict_Next(items, &place, &key, &value);) {
        const nb::object held_key = nb::borrow(key), held_value = nb::borrow(value);
        if (!add(key, depth + 1) || !add(value, depth + 1)) return false;
      }
      return true;
    }
    for (nb::handle item : checked(PyList_AsTuple(items))) {
      if (!add(item.ptr(), depth)) return false;
    }
    return true;
  }

  bool add_text(PyObject* text) {
    Py_ssize_t length = 0;
    const char* letters = PyUnicode_AsUTF8AndSize(text, &length);
    if (!letters) PyErr_Clear();
    words_.push_back(length);
    for (Py_ssize_t i = 0; letters && i < length; i += sizeof(int64_t)) {
      words_.push_back(0);
      std::memcpy(&words_.back(), letters + i, std::min<size_t>(sizeof(int64_t), length - i));
    }
    return letters;
  }

  bool add_tensor(const nb::object& tensor) {
    const Array& x = value_of(tensor);
    words_.push_back(x.rank() * kDTypeCount + static_cast<int>(x.dtype));
    words_.append(x.shape.begin(), x.shape.end());
    tensors.push_back(tensor);
    return true;
  }

  SmallVector<int64_t, 24> words_;
};

PyObject* call_traced(PyObject* self, PyObject* arguments, PyObject* keywords) {
  return guarded([&] {
    static PyObject* const shortcuts_name = PyUnicode_InternFromString("_shortcuts");
    ++reinterpret_cast<TracedObject*>(self)->call_count;
    CallReader reader;
    nb::object key = nb::none();
    if (reader.read(arguments, keywords)) {
      key = reader.key();
      const nb::object shortcuts = checked(PyObject_GenericGetAttr(self, shortcuts_name));
      // Unlike PyDict_GetItem, this does not save and restore the thread's exception.
      const nb::object shortcut = nb::borrow(PyDict_GetItemWithError(shortcuts.ptr(), key.ptr()));
      if (!shortcut && PyErr_Occurred()) throw nb::python_error();
      if (shortcut) {
        nb::object result = run_if_program(shortcut, reader.tensors);
        return result ? result : call_python(shortcut, reader.tensors.to_list());
      }
    }
    return call_method(self, "_call_slowly", arguments,
                       keywords ? nb::borrow(keywords) : nb::dict(), key, reader.tensors.to_list());
  });
}

PyMemberDef traced_members[] = {
    {"_call_count", T_PYSSIZET, offsetof(TracedObject, call_count), READONLY, nullptr}, {}};

}  // namespace

void bind_traced(nb::module_& module) {
  const char* doc = "A Function or a ConcreteFunction, for annotations and isinstance.";
  PyType_Slot slots[] = {{Py_tp_doc, const_cast<char*>(doc)},
                         {Py_tp_call, as_slot(call_traced)},
                         {Py_tp_members, traced_members},
                         {}};
  PyType_Spec spec = {"tapeflow.types.Traced", sizeof(TracedObject), 0,
                      Py_TPFLAGS_DEFAULT | Py_TPFLAGS_BASETYPE, slots};
  module.attr("Traced") = checked(PyType_FromSpec(&spec));
  module.def("forget_shortcuts", [] { ++shortcut_epoch; });
}

}  // namespace tapeflow
