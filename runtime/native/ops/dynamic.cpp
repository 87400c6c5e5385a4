// Primitives for shapes that are known only when a graph runs.
#include "ops/families.h"

namespace tapeflow {
namespace {

void shape_rule(Call& call) { call.declare(DType::kInt64, {call.in(0).rank()}); }

void shape_kernel(Call& call) {
  std::copy(call.in(0).shape.begin(), call.in(0).shape.end(), call.out().data<int64_t>());
}

void ensure_shape_rule(Call& call) {
  require(fits(call.in(0).shape, call.attributes), "shape ", call.in(0).shape, " does not fit ",
          call.attributes);
  like_first_operand(call);
}

void sum_to_rule(Call& call) {
  const Dims &wide = call.in(0).shape, shape = call.integers(1);
  call.declare(call.in(0).dtype, shape);
  require(can_broadcast(shape, wide) && broadcast_shapes(shape, wide) == wide, "shape ", shape,
          " does not broadcast to ", wide);
}

const Primitive& sum_primitive = primitive_named("reduce_sum");

void sum_to_kernel(Call& call) {
  const Array& x = call.in(0);
  const Dims& shape = call.out().shape;
  if (x.size == call.out().size) return share_first_operand(call);
  const int lead = x.rank() - shape.size();
  Dims attributes = {true};
  for (int axis = 0; axis < x.rank(); ++axis) {
    if (axis < lead || x.shape[axis] != shape[axis - lead]) attributes.push_back(axis);
  }
  call.out().buffer = sum_primitive.run({&x}, attributes).buffer;
}

constexpr Definition kDynamicFamily[] = {
    {"shape", "x", "", kAnyDType, shape_rule, shape_kernel},
    // A size of -1 matches any.
    {"ensure_shape", "x", "sizes*", kAnyDType, ensure_shape_rule, share_first_operand,
     kOwnsResults},
    // Undoes broadcasting.
    {"sum_to", "x shape:index", "", kNumbers, sum_to_rule, sum_to_kernel, kOwnsResults},
};

}  // namespace

Family dynamic_family() { return kDynamicFamily; }

}  // namespace tapeflow
