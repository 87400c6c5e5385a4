#include "bindings/protobuf.h"

#include <memory>

namespace tapeflow {
namespace {

enum WireKind { kVarint = 0, kFixed64 = 1, kDelimited = 2, kFixed32 = 5 };

// Small parts are quicker as bytes, and large ones are slices of the data.
constexpr uint64_t kLargestCopiedPart = 4096;

class WireReader {
 public:
  WireReader(nb::handle data, const Py_buffer& view, nb::handle malformed)
      : data_(data),
        malformed_(malformed),
        bytes_(static_cast<const char*>(view.buf)),
        end_(static_cast<uint64_t>(view.len)) {}

  bool is_done() const { return position_ == end_; }

  uint64_t varint() {
    uint64_t number = 0;
    for (int shift = 0; shift < 70 && position_ < end_; shift += 7) {
      const auto code = static_cast<uint8_t>(bytes_[position_++]);
      number |= uint64_t{code & 0x7fu} << shift;
      if (code < 0x80) return number;
    }
    refuse("a number is cut short, or too long");
  }

  nb::object value(uint64_t tag) {
    switch (tag < 8 ? -1 : static_cast<int>(tag & 7)) {
      case kVarint:
        return checked(PyLong_FromUnsignedLongLong(varint()));
      case kFixed64:
        return part(8);
      case kFixed32:
        return part(4);
      case kDelimited:
        return part(varint());
      default:
        refuse("it is not a protocol buffer");
    }
  }

 private:
  nb::object part(uint64_t length) {
    if (length > end_ - position_) refuse("a field is cut short");
    const auto start = static_cast<Py_ssize_t>(std::exchange(position_, position_ + length));
    if (length <= kLargestCopiedPart) return nb::bytes(bytes_ + start, length);
    return checked(PySequence_GetSlice(data_.ptr(), start, static_cast<Py_ssize_t>(position_)));
  }

  [[noreturn]] void refuse(const char* reason) const {
    PyErr_SetString(malformed_.ptr(), reason);
    throw nb::python_error();
  }

  const nb::handle data_, malformed_;
  const char* const bytes_;
  const uint64_t end_;
  uint64_t position_ = 0;
};

// A list of the values for each number, or None if there are more than `most` fields. It stops
// after a field whose number is `last`.
nb::object message_fields(nb::handle data, nb::handle malformed, int64_t most, uint64_t last) {
  Py_buffer view;
  if (PyObject_GetBuffer(data.ptr(), &view, PyBUF_SIMPLE) != 0) throw nb::python_error();
  const std::unique_ptr<Py_buffer, void (*)(Py_buffer*)> release(&view, PyBuffer_Release);
  nb::object found = checked(PyDict_New());
  for (WireReader reader(data, view, malformed); !reader.is_done();) {
    if (most-- == 0) return nb::none();
    const uint64_t tag = reader.varint();
    const nb::object value = reader.value(tag),
                     key = checked(PyLong_FromUnsignedLongLong(tag >> 3));
    nb::object values = nb::borrow(PyDict_GetItemWithError(found.ptr(), key.ptr()));
    if (!values) found[key] = values = checked(PyList_New(0));
    if (PyList_Append(values.ptr(), value.ptr()) != 0) throw nb::python_error();
    if (tag >> 3 == last) break;
  }
  return found;
}

}  // namespace

void bind_protobuf(nb::module_& module) { module.def("message_fields", message_fields); }

}  // namespace tapeflow
