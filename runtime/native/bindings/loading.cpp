#include "bindings/loading.h"

#include "bindings/convert.h"
#include "bindings/tensor.h"
#include "bindings/variable.h"
#include "kernels/crc32c.h"

namespace tapeflow {
namespace {

uint32_t checksum_of_bytes(nb::handle data, uint32_t before) {
  Py_buffer view;
  if (PyObject_GetBuffer(data.ptr(), &view, PyBUF_SIMPLE) != 0) throw nb::python_error();
  const uint32_t after = crc32c(static_cast<const unsigned char*>(view.buf), view.len, before);
  PyBuffer_Release(&view);
  return after;
}

nb::object unfilled_tensor(nb::handle dtype, nb::handle shape) {
  const auto kind = dtype_argument(dtype);
  require(kind && contains(kReals | kComplexes, *kind), "expected a dtype of numbers or bools");
  return make_tensor(Array::uninitialized(*kind, to_dims(shape)));
}

// An assignment with no copy. An update copies the buffer for as long as the tensor shares it.
void share_with_variable(nb::handle variable, nb::handle tensor) {
  cell_of(variable).assign(fetched(tensor, "array"), true, true);
}

}  // namespace

void bind_loading(nb::module_& module) {
  module.def("crc32c", checksum_of_bytes);
  module.def("unfilled_tensor", unfilled_tensor);
  module.def("share_with_variable", share_with_variable);
}

}  // namespace tapeflow
