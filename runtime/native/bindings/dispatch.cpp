#include "bindings/dispatch.h"

#include "bindings/tape.h"

namespace tapeflow {
namespace {

// Kernels over more elements than this let other Python threads run.
constexpr int64_t kElementsWorthReleasingGil = 1 << 15;
constexpr int kMostOperandsNamed = 6;

std::string describe_operands(const Inputs& inputs) {
  std::string text;
  for (int i = 0; i < inputs.size(); ++i) {
    if (i == kMostOperandsNamed) return text + ", ...";
    text += (i ? ", " : "") + (name_of(inputs[i]->dtype) + to_string(inputs[i]->shape));
  }
  return text;
}

// Gives `body` the call, once the rule has accepted it. Errors gain the op's name and operands.
template <class Body>
void with_call(const Primitive& primitive, const References& operands, const Dims& attributes,
               const Body& body) {
  Inputs inputs;
  for (PyObject* operand : operands) inputs.push_back(&value_of(operand));
  Call call(inputs, attributes);
  try {
    primitive.infer(call);
    body(call);
  } catch (const Error& error) {
    throw PrimitiveError(error, primitive.name(), describe_operands(inputs));
  }
}

bool is_long(const Primitive& primitive, Call& call) {
  int64_t elements = call.out().size;
  for (const Array* input : call.inputs) elements = std::max(elements, input->size);
  return elements > kElementsWorthReleasingGil && !primitive.shares_first_operand();
}

}  // namespace

void dispatch(const Primitive& primitive, const References& operands, const Dims& attributes,
              References& results) {
  with_call(primitive, operands, attributes, [&](Call& call) {
    if (is_long(primitive, call)) {
      const ReleasedGil unlocked;
      primitive.compute(call);
    } else {
      primitive.compute(call);
    }
    for (int i = 0; i < call.output_count(); ++i)
      results.push_back(make_tensor(std::move(call.out(i))));
  });
  record({&primitive, attributes, {}, operands, results});
}

Array update_of(const Primitive& primitive, const References& operands, const Dims& attributes) {
  Array next;
  with_call(primitive, operands, attributes, [&](Call& call) {
    const Array& value = call.in(0);
    require(call.out().shape == value.shape, "the update would change the variable's shape");
    if (value.buffer.is_sole_owner()) call.out().buffer = value.buffer;
    primitive.compute(call);
    next = std::move(call.out());
  });
  return next;
}

nb::object apply(const Primitive& primitive, const References& operands, const Dims& attributes) {
  References results;
  dispatch(primitive, operands, attributes, results);
  return results.take(0);
}

nb::object apply(const Primitive& primitive, std::initializer_list<nb::handle> operands,
                 const Dims& attributes) {
  References owned;
  for (nb::handle operand : operands) owned.push_back(nb::borrow(operand));
  return apply(primitive, owned, attributes);
}

}  // namespace tapeflow
