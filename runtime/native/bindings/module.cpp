#include "bindings/context.h"
#include "bindings/convert.h"
#include "bindings/dispatch.h"
#include "bindings/dlpack.h"
#include "bindings/host_values.h"
#include "bindings/loading.h"
#include "bindings/numpy_arrays.h"
#include "bindings/program_type.h"
#include "bindings/protobuf.h"
#include "bindings/tape.h"
#include "bindings/traced_type.h"
#include "bindings/variable.h"
#include "core/thread_pool.h"
#include "kernels/isa.h"

namespace tapeflow {
namespace {

void set_hooks(const nb::tuple& dtypes, nb::handle make_error, nb::handle make_shape,
               nb::handle convert, nb::handle true_divide, nb::handle widen, nb::handle overload,
               nb::handle deferred_sum, nb::handle call_widened) {
  if (dtypes.size() != kDTypeCount)
    throw nb::value_error("expected one DType for each native dtype");
  hooks = {{},
           make_error.inc_ref(),
           make_shape.inc_ref(),
           convert.inc_ref(),
           true_divide.inc_ref(),
           widen.inc_ref(),
           overload.inc_ref(),
           deferred_sum.inc_ref(),
           call_widened.inc_ref()};
  for (int code = 0; code < kDTypeCount; ++code)
    hooks.dtypes[code] = nb::object(dtypes[code]).release();
}

nb::list dtype_rows() {
  nb::list rows;
  for (const DTypeInfo& info : kDTypeTable) {
    const char kind = static_cast<char>(info.kind);
    rows.append(nb::make_tuple(info.name, nb::str(&kind, 1), info.size, info.tensorflow_enum,
                               info.is_differentiable));
  }
  return rows;
}

nb::list isa_names() {
  nb::list names;
  for (const std::string& name : supported_isas()) names.append(name.c_str());
  return names;
}

void translate_error(const std::exception_ptr& thrown, void*) {
  try {
    std::rethrow_exception(thrown);
  } catch (const Error&) {
    set_python_error();
  }
}

void bind(nb::module_& module) {
  using namespace nb::literals;
  // The hooks and the gradients keep tapeflow's modules alive until the process ends, on purpose:
  // destructors and exit handlers may still run ops.
  nb::set_leak_warnings(false);
  nb::register_exception_translator(translate_error);

  bind_tensor(module);
  bind_context(module);
  bind_variable(module);
  bind_program(module);
  bind_traced(module);
  bind_primitives(module);
  bind_tape(module);
  bind_dlpack(module);
  bind_loading(module);
  bind_numpy_arrays(module);
  bind_protobuf(module);
  bind_host_values(module);

  module.def("set_hooks", set_hooks, "dtypes"_a, "make_error"_a, "make_shape"_a, "convert"_a,
             "true_divide"_a, "widen"_a, "overload"_a, "deferred_sum"_a, "call_widened"_a);
  module.def(
      "to_tensor",
      [](nb::handle value, nb::handle dtype) { return to_tensor(value, dtype_argument(dtype)); },
      "value"_a.none(), "dtype"_a.none() = nb::none());
  module.def("supported_isas", isa_names);
  module.def("select_isa", [](const char* cap) { select_isa(cap); }, "cap"_a);
  module.def("selected_isa", selected_isa);
  module.def("thread_count", thread_count);
  module.def("set_thread_count", set_thread_count, "count"_a);
  module.attr("dtype_table") = dtype_rows();
  module.attr("max_threads") = kMaxThreads;
  module.attr("version") = TAPEFLOW_VERSION;
}

}  // namespace
}  // namespace tapeflow

NB_MODULE(_native, module) { tapeflow::bind(module); }
