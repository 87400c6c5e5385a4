#include "bindings/convert.h"

#include <cfloat>
#include <cmath>
#include <cstring>

#include "bindings/buffer_protocol.h"
#include "bindings/context.h"
#include "bindings/variable.h"

namespace tapeflow {
namespace {

// A subclass might be a wrapper, so it is left to Python.
bool is_sequence(PyObject* object) {
  return PyList_CheckExact(object) || PyTuple_CheckExact(object);
}
Py_ssize_t length_of(PyObject* sequence) {
  return PyList_CheckExact(sequence) ? PyList_Size(sequence) : PyTuple_Size(sequence);
}
PyObject* item_of(PyObject* sequence, Py_ssize_t i) {
  return PyList_CheckExact(sequence) ? PyList_GetItem(sequence, i) : PyTuple_GetItem(sequence, i);
}
bool is_number(PyObject* object) {
  return PyFloat_CheckExact(object) || PyLong_CheckExact(object) || PyBool_Check(object);
}

// Reads Python numbers, alone or in nested lists and tuples. No Python code runs meanwhile, so the
// lists cannot change.
class NumberReader {
 public:
  explicit NumberReader(std::optional<DType> dtype) : dtype_(dtype) {}

  // Empty if the value holds anything but numbers.
  std::optional<Array> read(PyObject* value, Role role) {
    PyObject* first = value;
    for (; first && is_sequence(first); first = shape_.back() ? item_of(first, 0) : nullptr) {
      if (shape_.size() == kMaxRank)
        fail(ErrorKind::kValue, "lists may be nested at most ", kMaxRank, " deep");
      shape_.push_back(length_of(first));
    }
    if (first && !is_number(first)) return std::nullopt;
    holds_floats_ = dtype_ ? is_floating(*dtype_) : !first || PyFloat_CheckExact(first);
    holds_bools_ = dtype_ ? dtype_ == DType::kBool : first && PyBool_Check(first);
    // Sized before the walk, which refuses at once a few shared lists that stand for a vast array.
    Array words =
        Array::uninitialized(DType::kInt64, first ? shape_ : shape_.slice(0, shape_.size() - 1));
    start_ = next_ = words.data<int64_t>();
    if (!walk(value, 0)) return std::nullopt;
    const DType integers = dtype_ == DType::kUint64 ? DType::kUint64 : DType::kInt64;
    Array wide(holds_floats_ ? DType::kFloat64 : integers, shape_);
    wide.buffer = words.buffer;
    const DType dtype = dtype_.value_or(holds_floats_    ? DType::kFloat32
                                        : holds_bools_   ? DType::kBool
                                        : exceeds_int32_ ? DType::kInt64
                                                         : DType::kInt32);
    if (exceeds_float32_ && !dtype_)
      fail(ErrorKind::kValue, "a number is too large for float32; pass dtype=tf.float64");
    return narrowed(wide, dtype, dtype_ ? role : Role::kValue);
  }

 private:
  bool walk(PyObject* value, int depth) {
    const bool is_leaf = depth == shape_.size();
    if (is_leaf && is_number(value)) {
      PyFloat_CheckExact(value) ? add_float(PyFloat_AsDouble(value)) : add_integer(value);
      return true;
    }
    if (!is_number(value) && !is_sequence(value)) return false;
    if (is_leaf || !is_sequence(value) || length_of(value) != shape_[depth]) {
      fail(ErrorKind::kValue, "cannot convert a ragged list: its first items give it shape ",
           shape_, ", which a later one does not fit");
    }
    for (int64_t i = 0; i < shape_[depth]; ++i) {
      if (!walk(item_of(value, i), depth + 1)) return false;
    }
    return true;
  }

  void add_float(double number) {
    if (!holds_floats_) {
      if (dtype_ || holds_bools_) refuse("float");
      for (int64_t* word = start_; word != next_; ++word) store(word, static_cast<double>(*word));
      holds_floats_ = true;
    }
    exceeds_float32_ |= std::isfinite(number) && std::abs(number) >= 0x1.ffffffp127;
    store(next_++, number);
  }

  void add_integer(PyObject* value) {
    if (holds_bools_ && !PyBool_Check(value)) refuse("int");
    int overflow = 0;
    int64_t number = PyLong_AsLongLongAndOverflow(value, &overflow);
    if (holds_floats_) {
      add_float(overflow ? PyLong_AsDouble(value) : static_cast<double>(number));
    } else {
      if (!overflow && number < 0 && dtype_ == DType::kUint64)
        throw Misfit(std::to_string(number), DType::kUint64);
      if (overflow && dtype_ == DType::kUint64)
        number = static_cast<int64_t>(PyLong_AsUnsignedLongLong(value));
      exceeds_int32_ |= number != static_cast<int32_t>(number);
      *next_++ = number;
    }
    if (overflow && (PyErr_Occurred() || !(holds_floats_ || dtype_ == DType::kUint64))) {
      PyErr_Clear();
      fail(ErrorKind::kValue, "an integer is too large for ", dtype_.value_or(DType::kInt64));
    }
  }

  static void store(int64_t* word, double number) { std::memcpy(word, &number, sizeof number); }

  [[noreturn]] void refuse(const char* python_type) const {
    if (!dtype_)
      fail(ErrorKind::kValue, "cannot convert a list that mixes bools with numbers; pass a dtype");
    fail(ErrorKind::kType, "cannot convert a Python ", python_type, " to ", *dtype_,
         "; use tf.cast to change a dtype");
  }

  const std::optional<DType> dtype_;
  Dims shape_;
  int64_t *start_ = nullptr, *next_ = nullptr;
  bool holds_floats_ = false, holds_bools_ = false, exceeds_int32_ = false,
       exceeds_float32_ = false;
};

nb::object convert_in_python(nb::handle value, std::optional<DType> dtype) {
  nb::object converted =
      call_python(hooks.convert, value, dtype ? python_dtype(*dtype) : nb::handle(Py_None));
  if (!is_tensor(converted)) fail(ErrorKind::kType, "the conversion did not give a tensor");
  return converted;
}

bool is_normal_float32(double number) {
  return number == 0 || (std::abs(number) >= FLT_MIN && std::abs(number) <= FLT_MAX);
}

nb::object read_data(nb::handle value, std::optional<DType> dtype, Role role) {
  PyObject* object = value.ptr();
  // The commonest case by far, as in `x * 0.5`.
  if (PyFloat_CheckExact(object) && dtype == DType::kFloat32) {
    if (const double number = PyFloat_AsDouble(object); is_normal_float32(number)) {
      Array scalar = Array::uninitialized(DType::kFloat32, {});
      *scalar.data<float>() = static_cast<float>(number);
      return make_tensor(std::move(scalar));
    }
  }
  if (dtype && contains(kOverloaded, *dtype)) return convert_in_python(value, dtype);
  std::optional<Array> array;
  if (is_number(object) || is_sequence(object)) {
    array = NumberReader(dtype).read(object, role);
  } else if (!PyBytes_Check(object) && (array = import_buffer(value)) && dtype) {
    array = narrowed(*array, *dtype, role);
  }
  if (array) return make_tensor(std::move(*array));
  return convert_in_python(value, dtype);
}

}  // namespace

bool is_wrapper(nb::handle value) {
  PyObject* object = value.ptr();
  if (is_number(object) || is_sequence(object)) return false;
  static PyObject* const name = PyUnicode_InternFromString("__tf_tensor__");
  return PyObject_HasAttr(object, name);
}

nb::object convert_non_tensor(nb::handle value, std::optional<DType> dtype, Role role) {
  if (!PyFloat_CheckExact(value.ptr())) {
    if (is_variable(value)) return read_variable(value);
    if (is_wrapper(value)) return convert_in_python(value, dtype);
  }
  nb::object tensor = read_data(value, dtype, role);
  const nb::object executor = current_context().executor;
  if (executor && !fields(tensor).handle) [[unlikely]] {
    tensor = call_executor(executor, "convert", tensor);
    if (!is_tensor(tensor)) fail(ErrorKind::kType, "the executor did not give a tensor");
  }
  return tensor;
}

nb::object index_tensor(const Dims& values) {
  Array vector = Array::uninitialized(DType::kInt64, {values.size()});
  std::copy(values.begin(), values.end(), vector.data<int64_t>());
  return make_tensor(std::move(vector));
}

}  // namespace tapeflow
