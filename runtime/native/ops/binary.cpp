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
constexpr Definition binary(const char* name, FusedAction action = FusedAction::kEnd,
                            unsigned traits = kPlain) {
  const bool fuses_as_loop = action == FusedAction::kEnd && (Op::kDTypes & kWideFloats) != 0;
  return {name,
          "x y",
          "",
          Op::kDTypes,
          broadcast_rule<kGivesBool<Op>>,
          broadcast_kernel<Op, Swapped>,
          kBroadcasts | traits,
          kGivesBool<Op> ? ShapeClass::kComparison : ShapeClass::kBroadcast,
          {action, nullptr, fuses_as_loop ? binary_kernel<Op> : nullptr, cost_of<Op>(), Swapped}};
}

void select_rule(Call& call) {
  const Dims values = broadcast_shapes(call.in(1).shape, call.in(2).shape);
  call.declare(call.in(1).dtype, broadcast_shapes(call.in(0).shape, values));
}

void select_kernel(Call& call) { select(call.in(0), call.in(1), call.in(2), call.out()); }

#define TAPEFLOW_BINARY(name, cost, ...) \
  binary<FromTable<&FloatKernels::name, cost>>(#name, FusedAction::kEnd, kMayOverwrite),

// Only ops that cannot fail halfway may overwrite, so that a failed update changes nothing.
constexpr Definition kBinaryFamily[] = {
    binary<scalar::Add>("add", FusedAction::kAdd, kMayOverwrite),
    binary<scalar::Subtract>("subtract", FusedAction::kSubtract, kMayOverwrite),
    binary<scalar::Multiply>("multiply", FusedAction::kMultiply, kMayOverwrite),
    binary<FromTable<&FloatKernels::divide>>("divide", FusedAction::kDivide, kMayOverwrite),
    binary<scalar::FloorDivide>("floor_divide", FusedAction::kEnd, kRefusesIntegers),
    binary<scalar::FloorMod>("floor_mod", FusedAction::kEnd, kRefusesIntegers),
    binary<scalar::Pow>("pow", FusedAction::kEnd, kRefusesIntegers),
    binary<scalar::Maximum>("maximum", FusedAction::kMaximum),
    binary<scalar::Minimum>("minimum", FusedAction::kMinimum),
    binary<scalar::Polygamma>("polygamma"),
    binary<scalar::MultiplyNoNan>("multiply_no_nan"),
    binary<scalar::DivideNoNan>("divide_no_nan"),
    binary<FromTable<&FloatKernels::relu_gradient>>("relu_gradient", FusedAction::kReluGradient,
                                                    kMayOverwrite),
    binary<FromTable<&FloatKernels::tanh_gradient>>("tanh_gradient", FusedAction::kTanhGradient,
                                                    kMayOverwrite),
    binary<FromTable<&FloatKernels::sigmoid_gradient>>(
        "sigmoid_gradient", FusedAction::kSigmoidGradient, kMayOverwrite),
    binary<scalar::Equal>("equal", FusedAction::kEqual),
    binary<scalar::NotEqual>("not_equal", FusedAction::kNotEqual),
    binary<scalar::Less>("less", FusedAction::kLess),
    binary<scalar::LessEqual>("less_equal", FusedAction::kLessEqual),
    binary<scalar::Less, true>("greater", FusedAction::kLess),
    binary<scalar::LessEqual, true>("greater_equal", FusedAction::kLessEqual),
    binary<scalar::BitwiseAnd>("bitwise_and"),
    binary<scalar::BitwiseOr>("bitwise_or"),
    binary<scalar::BitwiseXor>("bitwise_xor"),
    binary<scalar::LeftShift>("left_shift"),
    binary<scalar::RightShift>("right_shift"),
    {"select",
     "condition:bool x y",
     "",
     kAnyDType,
     select_rule,
     select_kernel,
     kBroadcasts,
     ShapeClass::kOther,
     {FusedAction::kSelect}},
    TAPEFLOW_BINARY_VECTOR_FUNCTIONS(TAPEFLOW_BINARY)};

}  // namespace

Family binary_family() { return kBinaryFamily; }

}  // namespace tapeflow
