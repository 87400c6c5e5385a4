#include "kernels/fused.h"

#include <numeric>
#include <vector>

#include "core/thread_pool.h"
#include "kernels/isa.h"
#include "kernels/walk.h"

namespace tapeflow {
namespace {

// How much of a broadcast operand is laid out at once.
constexpr int64_t kSpreadBytes = 4096;

// After how many elements of `shape` a broadcast operand starts over.
int64_t period_of(const Array& operand, const Dims& shape) {
  int axis = 0;
  while (axis < operand.rank() && operand.shape[axis] == 1) ++axis;
  return product(shape, shape.size() - operand.rank() + axis, shape.size());
}

void fill_with(DType dtype, const char* element, char* target, int64_t count) {
  visit_width(dtype, [&]<class T>(T same) {
    std::memcpy(&same, element, sizeof same);
    std::fill_n(reinterpret_cast<T*>(target), count, same);
  });
}

// An operand that is smaller than the results, as blocks of their layout.
class SpreadOperand {
 public:
  SpreadOperand(int value, const Array& operand, const Dims& shape, int64_t block)
      : value(value),
        operand_(operand),
        walk_(shape, {broadcast_strides(operand.shape, shape.size())}),
        period_(period_of(operand, shape)),
        buffer_(block * size_of(operand.dtype)) {}

  char* block(int64_t first, int64_t count) {
    if (first % period_ == phase_ && count == count_) return place_;
    phase_ = first % period_;
    count_ = count;
    place_ = buffer_.get();
    const int width = size_of(operand_.dtype);
    walk_.visit(first, first + count, [&](int64_t position, const auto& offsets, int64_t length) {
      char *source = operand_.at(offsets[0]), *target = buffer_.get() + (position - first) * width;
      if (walk_.step(0) == 0) {
        fill_with(operand_.dtype, source, target, length);
      } else if (length == count && count * width % kLargestTileBytes == 0) {
        place_ = source;
      } else {
        std::memcpy(target, source, length * width);
      }
    });
    return place_;
  }

  const int value;

 private:
  const Array& operand_;
  const Walk<1> walk_;
  const int64_t period_;
  Scratch<char> buffer_;
  char* place_ = nullptr;
  int64_t phase_ = 0, count_ = 0;
};

// Runs a program over one range of positions.
class FusedRun {
 public:
  FusedRun(const FusedProgram& program, int64_t block)
      : program_(program),
        whole_(*program.steps.back().result),
        block_(block),
        tiles_((program.operands.size() + program.steps.size()) * kLargestTileBytes) {
    place_values();
    write_instructions();
  }

  void run(int64_t first, int64_t last) {
    const int64_t tile = kLargestTileBytes / size_of(program_.dtype);
    const int64_t end = last - (last - first) % tile;
    const int64_t length = spread_.empty() ? end - first : block_;
    for (; first < end; first += length) {
      for (int value : streams_) places_[value].data = array_of(value)->at(first);
      run_block(first, std::min(length, end - first));
    }
    if (end < last) run_remainder(end, last - end);
  }

 private:
  struct Use {
    FusedPlace* place;
    int value;
  };

  int first_step() const { return program_.operands.size(); }
  char* tile_of(int value) const { return tiles_.get() + value * kLargestTileBytes; }
  const Array* array_of(int value) const {
    return value < first_step() ? program_.operands[value]
                                : program_.steps[value - first_step()].result;
  }

  void place_values() {
    for (int value = 0; value < first_step() + program_.steps.size(); ++value) {
      const Array* array = array_of(value);
      places_[value] = {tile_of(value), 0};
      if (!array) continue;
      if (array->size == 1 && value < first_step()) {
        fill_with(array->dtype, array->at(0), tile_of(value),
                  kLargestTileBytes / size_of(array->dtype));
        continue;
      }
      places_[value].width = size_of(array->dtype);
      if (array->size == whole_.size) {
        streams_.push_back(value);
      } else {
        spread_.emplace_back(value, *array, whole_.shape, block_);
      }
    }
  }

  bool is_bool(int value) const {
    return value < first_step() ? array_of(value)->dtype == DType::kBool
                                : program_.steps[value - first_step()].gives_bool;
  }

  // Takes an operand from the registers if it can, and a scalar without a tile of copies.
  FusedStep cheapest_form(FusedStep step, int in_registers) const {
    using enum FusedAction;
    const auto is_scalar = [&](int value) { return value < first_step() && !places_[value].width; };
    if (step.action != kAdd && step.action != kSubtract && step.action != kMultiply) return step;
    if (step.y == in_registers || is_scalar(step.x)) {
      std::swap(step.x, step.y);
      if (step.action == kSubtract) step.action = kSubtractFrom;
    }
    if (step.action == kAdd && is_scalar(step.y)) step.action = kAddScalar;
    if (step.action == kMultiply && is_scalar(step.y)) step.action = kMultiplyScalar;
    return step;
  }

  // A value is stored if it is a result, or if a step reads it from anywhere but the registers.
  void write_instructions() {
    using enum FusedAction;
    const auto in_registers = [&](int i) { return i > 0 ? first_step() + i - 1 : -1; };
    SmallVector<FusedStep, 12> steps;
    bool is_read[kMostFusedValues] = {};
    for (int i = 0; i < program_.steps.size(); ++i) {
      const FusedStep step = cheapest_form(program_.steps[i], in_registers(i));
      for (int value : {step.x == in_registers(i) ? -1 : step.x, step.y, step.z}) {
        if (value >= 0) is_read[value] = true;
      }
      steps.push_back(step);
    }
    for (int i = 0; i < steps.size(); ++i) {
      const FusedStep& step = steps[i];
      const int value = first_step() + i;
      if (step.x != in_registers(i)) write(is_bool(step.x) ? kLoadBools : kLoad, step.x);
      FusedInstruction& instruction = write(step.action, step.y, step.z);
      instruction.unary = step.unary;
      instruction.binary = step.binary;
      if (step.result || is_read[value]) write(step.gives_bool ? kStoreBools : kStore, value);
    }
    write(kEnd);
  }

  FusedInstruction& write(FusedAction action, int first = -1, int second = -1) {
    FusedInstruction& instruction = instructions_[instruction_count_++];
    instruction.action = action;
    if (first >= 0) uses_.push_back({&instruction.places[0], first});
    if (second >= 0) uses_.push_back({&instruction.places[1], second});
    return instruction;
  }

  void run_block(int64_t first, int64_t count) {
    for (SpreadOperand& operand : spread_)
      places_[operand.value].data = operand.block(first, count);
    for (const Use& use : uses_) *use.place = places_[use.value];
    float_kernels(program_.dtype).fused(instructions_, count);
  }

  // Less than a tile is left, so it passes through copies that are long enough.
  void run_remainder(int64_t first, int64_t count) {
    for (int value : streams_) {
      places_[value].data = tile_of(value);
      if (value >= first_step()) continue;
      std::memset(tile_of(value), 0, kLargestTileBytes);
      std::memcpy(tile_of(value), array_of(value)->at(first), count * places_[value].width);
    }
    run_block(first, count);
    for (int value : streams_) {
      if (value < first_step()) continue;
      std::memcpy(array_of(value)->at(first), tile_of(value), count * places_[value].width);
    }
  }

  const FusedProgram& program_;
  const Array& whole_;
  const int64_t block_;
  const Scratch<char> tiles_;
  // The values that are whole arrays: operands and results.
  SmallVector<int, 8> streams_;
  std::vector<SpreadOperand> spread_;
  FusedPlace places_[kMostFusedValues];
  FusedInstruction instructions_[3 * kMostFusedValues];
  int instruction_count_ = 0;
  SmallVector<Use, 24> uses_;
};

// A whole number of tiles. If it is also one of short rows, they are laid out once for all blocks.
int64_t block_length(const FusedProgram& program) {
  const Array& whole = *program.steps.back().result;
  const int64_t usual = kSpreadBytes / size_of(program.dtype);
  int64_t unit = kLargestTileBytes / size_of(program.dtype);
  for (const Array* operand : program.operands) {
    if (operand->size == 1 || operand->size == whole.size) continue;
    const int64_t period = period_of(*operand, whole.shape);
    if (period <= usual && std::lcm(unit, period) <= 4 * usual) unit = std::lcm(unit, period);
  }
  return std::max(unit, usual / unit * unit);
}

}  // namespace

void run_fused(const FusedProgram& program) {
  const int64_t size = program.steps.back().result->size, block = block_length(program);
  // Most steps touch no memory, so they cost about half of what they do alone.
  const int64_t grain = grain_for(block * (1 + program.cost / 2));
  parallel_for(ceil_div(size, block), grain, [&](int64_t first, int64_t last) {
    FusedRun(program, block).run(first * block, std::min(size, last * block));
  });
}

}  // namespace tapeflow
