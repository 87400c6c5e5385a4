#include "kernels/binary_math.h"
#include "kernels/copy.h"
#include "kernels/elementwise.h"
#include "ops/families.h"

namespace tapeflow {
namespace {

template <bool GivesBool>
void broadcast_rule(Call& call) {
  const Array &x = call.in(0), &y = call.in(1);
  const DType dtype = GivesBool ? DType::kBool : x.dtype;
  if (x.shape == y.shape || y.rank() == 0) return call.declare_like(dtype, x);
  if (x.rank() == 0) return call.declare_like(dtype, y);
  call.declare(dtype, broadcast_shapes(x.shape, y.shape));
}

template <class Op, bool Swapped>
void broadcast_kernel(Call& call) {
  map_broadcast(binary_kernel<Op>(call.in(0).dtype), cost_of<Op>(), call.in(Swapped),
                call.in(!Swapped), call.out());
}

template <class Op, bool Swapped = false>
constexpr Definition binary(const char* name, unsigned traits = kPlain) {
  return {name,
          "x y",
          "",
          Op::kDTypes,
          broadcast_rule<kGivesBool<Op>>,
          broadcast_kernel<Op, Swapped>,
          kBroadcasts | traits};
}

void select_rule(Call& call) {
  const Dims values = broadcast_shapes(call.in(1).shape, call.in(2).shape);
  call.declare(call.in(1).dtype, broadcast_shapes(call.in(0).shape, values));
}

void select_kernel(Call& call) { select(call.in(0), call.in(1), call.in(2), call.out()); }

// Only ops that cannot fail halfway may overwrite, so that a failed update changes nothing.
constexpr Definition kBinaryFamily[] = {
    binary<scalar::Add>("add", kMayOverwrite),
    binary<scalar::Subtract>("subtract", kMayOverwrite),
    binary<scalar::Multiply>("multiply", kMayOverwrite),
    binary<scalar::Divide>("divide", kMayOverwrite),
    binary<scalar::FloorDivide>("floor_divide"),
    binary<scalar::FloorMod>("floor_mod"),
    binary<scalar::Pow>("pow"),
    binary<scalar::Maximum>("maximum"),
    binary<scalar::Minimum>("minimum"),
    binary<scalar::Atan2>("atan2"),
    binary<scalar::Polygamma>("polygamma"),
    binary<scalar::MultiplyNoNan>("multiply_no_nan"),
    binary<scalar::DivideNoNan>("divide_no_nan"),
    binary<scalar::ReluGradient>("relu_gradient", kMayOverwrite),
    binary<scalar::TanhGradient>("tanh_gradient", kMayOverwrite),
    binary<scalar::SigmoidGradient>("sigmoid_gradient", kMayOverwrite),
    binary<scalar::GeluTanhGradient>("gelu_tanh_gradient", kMayOverwrite),
    binary<scalar::Equal>("equal"),
    binary<scalar::NotEqual>("not_equal"),
    binary<scalar::Less>("less"),
    binary<scalar::LessEqual>("less_equal"),
    binary<scalar::Less, true>("greater"),
    binary<scalar::LessEqual, true>("greater_equal"),
    binary<scalar::BitwiseAnd>("bitwise_and"),
    binary<scalar::BitwiseOr>("bitwise_or"),
    binary<scalar::BitwiseXor>("bitwise_xor"),
    binary<scalar::LeftShift>("left_shift"),
    binary<scalar::RightShift>("right_shift"),
    {"select", "condition:bool x y", "", kAnyDType, select_rule, select_kernel, kBroadcasts},
};

}  // namespace

Family binary_family() { return kBinaryFamily; }

}  // namespace tapeflow
