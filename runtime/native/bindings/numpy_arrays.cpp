// It uses a few parts of NumPy 2's binary interface, which spares the build NumPy's headers. With a
// later interface, everything takes the general way.
#include "bindings/numpy_arrays.h"

#include "bindings/tensor.h"
#include "core/thread_pool.h"

namespace tapeflow {
namespace {

struct NdarrayObject {
  PyObject_HEAD char* data;
  int rank;
  Py_ssize_t *shape, *strides;
  PyObject *base, *descriptor;
  int flags;
};

constexpr int kIsContiguous = 1, kNewestNumpyAbi = 2;
// Places in NumPy's table of functions.
constexpr int kAbiVersionPlace = 0, kNdarrayTypePlace = 2, kNewFromDescriptorPlace = 94;

using NewNdarray = PyObject* (*)(PyTypeObject* type, PyObject* descriptor, int rank,
                                 const Py_ssize_t* shape, const Py_ssize_t* strides, void* data,
                                 int flags, PyObject* prototype);

PyTypeObject* ndarray_type;
NewNdarray new_ndarray;
PyObject* numpy_descriptors[kDTypeCount];  // Null for a dtype that takes the general way.

// None, unless it is a tensor that is here, with axes and a dtype that has a descriptor.
nb::object numpy_copy(nb::handle tensor) {
  if (!is_tensor(tensor) || !value_of(tensor).buffer) return nb::none();
  const Array& x = value_of(tensor);
  PyObject* const descriptor = numpy_descriptors[static_cast<int>(x.dtype)];
  if (!descriptor || x.rank() == 0) return nb::none();
  Py_ssize_t shape[kMaxRank];
  std::copy(x.shape.begin(), x.shape.end(), shape);
  nb::object array = checked(new_ndarray(ndarray_type, Py_NewRef(descriptor), x.rank(), shape,
                                         nullptr, nullptr, 0, nullptr));
  std::memcpy(reinterpret_cast<NdarrayObject*>(array.ptr())->data, x.at(0), x.bytes());
  return array;
}

// A descriptor that is one thing for a tensor that is here, and another for all else.
struct LocalMethod {
  static PyObject* get(PyObject* self, PyObject* object, PyObject* owner) {
    const LocalMethod& method = *nb::inst_ptr<LocalMethod>(self);
    const bool is_here = object && is_tensor(object) && !fields(object).handle;
    PyObject* const chosen = (is_here ? method.here : method.elsewhere).ptr();
    void* const bind = PyType_GetSlot(Py_TYPE(chosen), Py_tp_descr_get);
    return bind ? reinterpret_cast<descrgetfunc>(bind)(chosen, object, owner) : Py_NewRef(chosen);
  }

  nb::object here, elsewhere;
};

PyType_Slot local_method_slots[] = {{Py_tp_descr_get, as_slot(LocalMethod::get)}, {}};

void find_numpy() {
  const nb::module_ numpy = nb::module_::import_("numpy");
  const nb::object capsule =
      nb::module_::import_("numpy._core._multiarray_umath").attr("_ARRAY_API");
  void** const table = static_cast<void**>(PyCapsule_GetPointer(capsule.ptr(), nullptr));
  if (!table) throw nb::python_error();
  if (reinterpret_cast<unsigned (*)()>(table[kAbiVersionPlace])() >> 24 > kNewestNumpyAbi) return;
  ndarray_type = static_cast<PyTypeObject*>(table[kNdarrayTypePlace]);
  new_ndarray = reinterpret_cast<NewNdarray>(table[kNewFromDescriptorPlace]);
  for (const DTypeInfo& info : kDTypeTable) {
    if (!contains(kIntegers | kWideFloats, info.dtype)) continue;
    numpy_descriptors[static_cast<int>(info.dtype)] =
        numpy.attr("dtype")(info.name).release().ptr();
  }
}

}  // namespace

std::optional<Array> import_ndarray(nb::handle object) {
  if (Py_TYPE(object.ptr()) != ndarray_type) return std::nullopt;
  const auto& given = *reinterpret_cast<const NdarrayObject*>(object.ptr());
  const auto found = std::ranges::find(numpy_descriptors, given.descriptor);
  if (found == std::end(numpy_descriptors) || !(given.flags & kIsContiguous)) return std::nullopt;
  Dims shape;
  for (int axis = 0; axis < given.rank; ++axis) shape.push_back(given.shape[axis]);
  Array copy(static_cast<DType>(found - numpy_descriptors), shape);
  if (copy.size >= kCostOfGrain) return std::nullopt;  // The general way uses threads.
  copy.allocate();
  if (copy.size > 0) std::memcpy(copy.at(0), given.data, copy.bytes());
  return copy;
}

void bind_numpy_arrays(nb::module_& module) {
  find_numpy();
  module.def("numpy_copy", numpy_copy);
  nb::class_<LocalMethod>(module, "LocalMethod", nb::type_slots(local_method_slots));
  module.def("local_method", [](nb::object here, nb::object elsewhere) {
    return LocalMethod{std::move(here), std::move(elsewhere)};
  });
}

}  // namespace tapeflow
