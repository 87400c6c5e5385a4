// The primitive that stands for a chain of elementwise ones.
//
// Values are numbered: first the operands, then the result of each step. The attributes are the
// steps, five integers each: a place in all_primitives(), the three values that it reads (-1 for
// those that it does not take), and whether its value is a result. The last step's value is the
// first result, so that it may overwrite an operand; the others follow in order.
#include "kernels/fused.h"

#include "ops/families.h"

namespace tapeflow {
namespace {

constexpr int kStepSize = 5;

const std::span<const Primitive> operations = all_primitives();

// Checks one step, given the set of the values before it that are bool.
const Fusion& checked_step(const int64_t* step, int value, uint64_t bools) {
  require(step[0] >= 0 && step[0] < std::ssize(operations) &&
              operations[step[0]].fusion().is_possible(),
          "there is no operation ", step[0]);
  const Primitive& operation = operations[step[0]];
  const int64_t arity = std::ssize(operation.operands);
  for (int i = 0; i < 3; ++i) {
    const int64_t read = step[1 + i];
    require(i < arity ? read >= 0 && read < value : read == -1, "value ", value,
            " cannot read value ", read);
    require(read < 0 || (bools >> read & 1) == (arity == 3 && i == 0), "value ", read,
            " has the wrong dtype for value ", value);
  }
  return operation.fusion();
}

void fused_rule(Call& call) {
  const int operands = call.inputs.size(), steps = call.attributes.size() / kStepSize;
  require(steps > 0 && call.attributes.size() % kStepSize == 0, "expected steps of ", kStepSize,
          " integers");
  require(operands + steps <= kMostFusedValues, "there may be at most ", kMostFusedValues,
          " operands and steps");
  const DType dtype = call.in(0).dtype;
  require(contains(kWideFloats, dtype), "the first operand must be float32 or float64");
  Dims shape = call.in(0).shape;
  uint64_t bools = 0;
  for (int i = 1; i < operands; ++i) {
    const Array& operand = call.in(i);
    require(operand.dtype == dtype || operand.dtype == DType::kBool, "dtypes ", dtype, " and ",
            operand.dtype, " differ");
    bools |= uint64_t{operand.dtype == DType::kBool} << i;
    if (operand.rank() > 0 && operand.shape != shape)
      shape = broadcast_shapes(shape, operand.shape);
  }
  for (int i = 0; i < steps; ++i) {
    const Fusion& operation = checked_step(&call.attributes[i * kStepSize], operands + i, bools);
    bools |= uint64_t{gives_bool(operation.action)} << (operands + i);
  }
  const auto declare = [&](int step) {
    call.declare(bools >> (operands + step) & 1 ? DType::kBool : dtype, shape);
  };
  declare(steps - 1);
  for (int i = 0; i < steps - 1; ++i) {
    if (call.attributes[i * kStepSize + 4]) declare(i);
  }
}

void fused_kernel(Call& call) {
  FusedProgram program;
  program.dtype = call.in(0).dtype;
  program.operands.append(call.inputs.begin(), call.inputs.end());
  int next_result = 1;
  for (const int64_t* step = call.attributes.begin(); step != call.attributes.end();
       step += kStepSize) {
    const auto value = [step](int i) { return static_cast<int>(step[i]); };
    const bool is_last = step + kStepSize == call.attributes.end();
    const Array* result = is_last ? &call.out() : step[4] ? &call.out(next_result++) : nullptr;
    const Fusion& operation = operations[step[0]].fusion();
    const int first = operation.swaps_operands ? 2 : 1;
    program.steps.push_back({operation.action,
                             operation.unary ? operation.unary(program.dtype).loop : nullptr,
                             operation.binary ? operation.binary(program.dtype).loop : nullptr,
                             value(first), value(3 - first), value(3), result});
    program.cost += operation.cost;
  }
  run_fused(program);
}

constexpr Definition kFusedFamily[] = {
    {"fused_elementwise", "values:any*", "steps*", 0, fused_rule, fused_kernel, kMayOverwrite},
};

}  // namespace

Family fused_family() { return kFusedFamily; }

}  // namespace tapeflow
