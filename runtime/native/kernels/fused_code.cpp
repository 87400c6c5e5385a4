#include "kernels/fused_code.h"

#include "kernels/isa.h"

namespace tapeflow {
namespace {

// The set of one value, or the empty one for an operand that a step does not take.
constexpr uint64_t value_set(int value) { return value < 0 ? 0 : uint64_t{1} << value; }

}  // namespace

FusedCode::FusedCode(const FusedProgram& program) : program_(program) {
  const int operands = program.operands.size(), steps = program.steps.size();
  for (int i = 0; i < steps; ++i) {
    const FusedStep& step = program.steps[i];
    last_reader_[operands + i] = i;
    for (int value : {step.x, step.y, step.z}) {
      if (value >= 0) last_reader_[value] = i;
    }
  }
  for (int first = 0, last; first < steps; first = last) {
    const FusedStep& step = program.steps[first];
    last = first + 1;
    if (step.is_loop()) {
      stages_[stage_count_++] = {first, nullptr};
      in_blocks_ |= value_set(step.x) | value_set(step.y) | value_set(operands + first);
    } else {
      while (last < steps && !program.steps[last].is_loop()) ++last;
      stages_[stage_count_++] = {first, instructions_ + instruction_count_};
      translate(first, last);
    }
  }
}

// A value is stored if it is a result, or if a step reads it from anywhere but the registers.
void FusedCode::translate(int first, int last) {
  using enum FusedAction;
  const int operands = program_.operands.size();
  int in_registers = kMostFusedValues;
  bool must_store = false;
  const auto store = [&] {
    write(program_.is_bool(in_registers) ? kStoreBools : kStore, in_registers);
  };
  for (int i = first; i < last; ++i) {
    Form step = cheapest_form(program_.steps[i], in_registers);
    if (i > first && take_product(i, last, step)) ++i;
    if (i > first && (must_store || last_reader_[in_registers] > i || step.y == in_registers ||
                      step.z == in_registers)) {
      store();
    }
    if (step.x != in_registers) write(program_.is_bool(step.x) ? kLoadBools : kLoad, step.x);
    write(step.action, step.y, step.z);
    in_registers = operands + i;
    must_store = program_.steps[i].result;
    if (last_reader_[in_registers] >= last) in_blocks_ |= value_set(in_registers);
  }
  store();
  write(kEnd);
}

// Makes one step of a product that the next adds to, or subtracts from, the value before both.
inline bool FusedCode::take_product(int i, int last, Form& step) const {
  using enum FusedAction;
  const int product = program_.operands.size() + i, before = product - 1;
  if (step.action != kMultiply && step.action != kSquare) return false;
  if (step.x == before || program_.steps[i].result) return false;
  if (i + 1 == last || last_reader_[product] != i + 1) return false;
  const FusedStep& next = program_.steps[i + 1];
  const bool adds = next.action == kAdd && (next.x == before || next.y == before);
  if (!adds && !(next.action == kSubtract && next.x == before)) return false;
  step.z = step.action == kSquare ? step.x : step.y;
  step.y = std::exchange(step.x, before);
  step.action = adds ? kAddProduct : kSubtractProduct;
  return true;
}

// Takes an operand from the registers if it can, and a scalar without a tile of copies.
inline FusedCode::Form FusedCode::cheapest_form(const FusedStep& given, int in_registers) const {
  using enum FusedAction;
  Form step = {given.action, given.x, given.y, given.z};
  if (step.action != kAdd && step.action != kSubtract && step.action != kMultiply) return step;
  if (step.y == in_registers || program_.is_scalar(step.x)) {
    std::swap(step.x, step.y);
    if (step.action == kSubtract) step.action = kSubtractFrom;
  }
  if (step.action == kAdd && program_.is_scalar(step.y)) step.action = kAddScalar;
  if (step.action == kMultiply && program_.is_scalar(step.y)) step.action = kMultiplyScalar;
  return step;
}

inline void FusedCode::write(FusedAction action, int first, int second) {
  FusedInstruction& instruction = instructions_[instruction_count_++];
  instruction.action = action;
  if (first >= 0) uses_[use_count_++] = {&instruction.places[0], first};
  if (second >= 0) uses_[use_count_++] = {&instruction.places[1], second};
  if (action != FusedAction::kAddScalar && action != FusedAction::kMultiplyScalar)
    in_tiles_ |= value_set(first) | value_set(second);
}

void FusedCode::run(const FusedPlace* places, int64_t count, Upcoming upcoming) {
  for (int i = 0; i < use_count_; ++i) *uses_[i].place = places[uses_[i].value];
  const FloatKernels& table = float_kernels(program_.dtype);
  for (int i = 0; i < stage_count_; ++i) {
    const Stage& stage = stages_[i];
    const FusedStep& step = program_.steps[stage.step];
    char* const out = places[program_.operands.size() + stage.step].data;
    if (stage.instructions) {
      table.fused(stage.instructions, count);
    } else if (step.unary) {
      table.run_unary(step.unary, places[step.x].data, out, count, upcoming);
    } else {
      step.binary(places[step.x].data, places[step.y].data, out, count, Repeat::kNeither);
    }
  }
}

}  // namespace tapeflow
