#include "ops/epilogue.h"

#include "kernels/copy.h"

namespace tapeflow {
namespace {

constexpr int kFactors = 2;

bool is_limit(EpilogueAction action) { return action >= EpilogueAction::kAtLeast; }

}  // namespace

Dims product_attributes(const Call& call) {
  const int steps = call.inputs.size() - kFactors;
  require(steps >= 0 && steps <= std::min(kMostEpilogueSteps, call.attributes.size()),
          "expected two factors, and at most ", kMostEpilogueSteps,
          " operands with an action each");
  return call.attributes.from(steps);
}

void check_epilogue(const Call& call, const Array& result) {
  for (int i = kFactors; i < call.inputs.size(); ++i) {
    const Array& operand = call.in(i);
    const int64_t code = call.attributes[i - kFactors];
    require(code >= 0 && code <= static_cast<int>(EpilogueAction::kAtMost), "there is no action ",
            code);
    if (is_limit(static_cast<EpilogueAction>(code))) {
      require(operand.rank() == 0, "a limit must be a scalar, not of shape ", operand.shape);
    } else if (operand.rank() != 1 || operand.size != result.dim(-1)) {
      require(can_broadcast(operand.shape, result.shape) &&
                  broadcast_shapes(operand.shape, result.shape) == result.shape,
              "cannot broadcast an operand of shape ", operand.shape, " to ", result.shape);
    }
  }
}

FusedEpilogue::FusedEpilogue(const Call& call, const Array& result) {
  const int64_t columns = result.dim(-1);
  for (int i = kFactors; i < call.inputs.size(); ++i) {
    const Array& operand = call.in(i);
    const auto action = static_cast<EpilogueAction>(call.attributes[i - kFactors]);
    const bool is_row = operand.size == 1 || operand.size == operand.dim(-1);
    const void* data = operand.at(0);
    if (!is_limit(action) && operand.size != (is_row ? columns : result.size)) {
      const Array& whole = expanded_.emplace_back(
          Array::uninitialized(result.dtype, is_row ? Dims{columns} : result.shape));
      copy_into(whole, data, is_row ? Dims{0} : broadcast_strides(operand.shape, result.rank()));
      data = whole.at(0);
    }
    steps_[count_++] = {action, data, is_row ? 0 : columns};
  }
}

}  // namespace tapeflow
