#include "kernels/cast.h"
#include "kernels/elementwise.h"
#include "kernels/unary_math.h"
#include "ops/families.h"

namespace tapeflow {
namespace {

template <class Op>
constexpr Definition unary(const char* name, FusedAction action = FusedAction::kEnd) {
  const auto kernel = [](Call& call) {
    map(unary_kernel<Op>(call.in(0).dtype), cost_of<Op>(), call.in(0), call.out());
  };
  const bool fuses_as_loop = action == FusedAction::kEnd && (Op::kDTypes & kWideFloats) != 0;
  const Fusion fusion = {action, fuses_as_loop ? unary_kernel<Op> : nullptr, nullptr,
                         cost_of<Op>()};
  return {name,
          "x",
          "",
          Op::kDTypes,
          like_first_operand,
          kernel,
          kMayOverwrite,
          ShapeClass::kLikeOperand,
          fusion};
}

constexpr Definition unchanged(const char* name) {
  return {name,
          "x",
          "",
          kAnyDType,
          like_first_operand,
          share_first_operand,
          kOwnsResults,
          ShapeClass::kLikeOperand};
}

void cast_rule(Call& call) {
  call.declare(call.dtype_attribute(0, kReals | kComplexes), call.in(0).shape);
}

void bitcast_rule(Call& call) {
  const DType from = call.in(0).dtype, to = call.dtype_attribute(0, kNumbers | kComplexes);
  Dims shape = call.in(0).shape;
  if (size_of(from) > size_of(to)) shape.push_back(size_of(from) / size_of(to));
  if (const int ratio = size_of(to) / size_of(from); ratio > 1) {
    require(!shape.empty() && shape.back() == ratio, "the last dimension must be ", ratio,
            " to read ", from, " as ", to);
    shape.pop_back();
  }
  call.declare(to, shape);
}

// Copies, since a borrowed buffer need not be aligned for a wider dtype.
void bitcast_kernel(Call& call) {
  std::memcpy(call.out().at(0), call.in(0).at(0), call.out().bytes());
}

#define TAPEFLOW_UNARY(name, cost, ...) unary<FromTable<&FloatKernels::name, cost>>(#name),

constexpr Definition kUnaryFamily[] = {
    unchanged("identity"),
    unchanged("stop_gradient"),
    {"cast", "x", "dtype", kReals | kComplexes, cast_rule,
     [](Call& call) { cast_into(call.in(0), call.out()); }},
    {"bitcast", "x", "dtype", kNumbers | kComplexes, bitcast_rule, bitcast_kernel},
    unary<scalar::Negative>("negative", FusedAction::kNegative),
    unary<scalar::Abs>("abs", FusedAction::kAbs),
    unary<scalar::Sign>("sign"),
    unary<scalar::Square>("square", FusedAction::kSquare),
    unary<scalar::Expm1>("expm1"),
    unary<scalar::Log1p>("log1p"),
    unary<scalar::Sinh>("sinh"),
    unary<scalar::Cosh>("cosh"),
    unary<scalar::Asinh>("asinh"),
    unary<scalar::Acosh>("acosh"),
    unary<scalar::Atanh>("atanh"),
    unary<scalar::Softplus>("softplus"),
    unary<scalar::Relu>("relu", FusedAction::kRelu),
    unary<scalar::Lgamma>("lgamma"),
    unary<scalar::Floor>("floor"),
    unary<scalar::Ceil>("ceil"),
    unary<scalar::Round>("round"),
    unary<scalar::Invert>("invert"),
    unary<scalar::LogicalNot>("logical_not"),
    TAPEFLOW_UNARY_VECTOR_FUNCTIONS(TAPEFLOW_UNARY)};

}  // namespace

Family unary_family() { return kUnaryFamily; }

}  // namespace tapeflow
