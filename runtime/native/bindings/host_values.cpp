#include "bindings/host_values.h"

#include "bindings/tensor.h"
#include "core/strings.h"

namespace tapeflow {
namespace {

nb::object string_tensor(const nb::list& texts, nb::handle shape) {
  Array array(DType::kString, to_dims(shape));
  require(static_cast<size_t>(array.size) == texts.size(), "the texts do not fill ", array.shape);
  allocate_strings(array);
  hold_texts(array);
  for (int64_t i = 0; i < array.size; ++i) {
    const nb::object text = texts[i];
    char* bytes;
    Py_ssize_t length;
    if (PyBytes_AsStringAndSize(text.ptr(), &bytes, &length) != 0) throw nb::python_error();
    set_text(array, i, {bytes, static_cast<size_t>(length)});
  }
  return make_tensor(std::move(array));
}

nb::list texts_of(nb::handle tensor) {
  const Array array = fetched(tensor, "array");
  if (array.dtype != DType::kString) fail(ErrorKind::kType, "expected strings");
  nb::list texts;
  for (int64_t i = 0; i < array.size; ++i) {
    const std::string_view text = text_at(array, i);
    texts.append(
        checked(PyBytes_FromStringAndSize(text.data(), static_cast<Py_ssize_t>(text.size()))));
  }
  return texts;
}

const Buffer& buffer_of(nb::handle tensor) {
  if (!is_tensor(tensor) || !value_of(tensor).buffer)
    fail(ErrorKind::kType, "expected a tensor whose value is here");
  return value_of(tensor).buffer;
}

}  // namespace

void bind_host_values(nb::module_& module) {
  module.def("string_tensor", string_tensor);
  module.def("texts_of", texts_of);
  module.def("buffer_address", [](nb::handle tensor) {
    return reinterpret_cast<uintptr_t>(buffer_of(tensor).data());
  });
  module.def("shares_buffer", [](nb::handle tensor) { return buffer_of(tensor).is_shared(); });
}

}  // namespace tapeflow
