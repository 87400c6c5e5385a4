#include "kernels/fused.h"

#include <numeric>
#include <vector>

#include "core/thread_pool.h"
#include "kernels/fused_code.h"
#include "kernels/isa.h"
#include "kernels/walk.h"

namespace tapeflow {
namespace {

// Longer blocks save calls, and shorter ones let memory traffic overlap with arithmetic.
constexpr int64_t kFusedBlockBytes = 2048;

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

// Working memory, which for most programs fits on the stack.
class Arena {
 public:
  char* take(int64_t bytes) {
    if (used_ + bytes > kNearBytes) return far_.emplace_back(bytes).get();
    return near_ + std::exchange(used_, used_ + ceil_div(bytes, kAlignment) * kAlignment);
  }

 private:
  static constexpr int64_t kNearBytes = 16384, kAlignment = 64;
  alignas(kAlignment) char near_[kNearBytes];
  int64_t used_ = 0;
  std::vector<Scratch<char>> far_;
};

// An operand that is smaller than the results, as blocks of their layout.
class SpreadOperand {
 public:
  SpreadOperand(int value, const Array& operand, const Dims& shape, char* buffer)
      : value(value),
        operand_(operand),
        walk_(shape, {broadcast_strides(operand.shape, shape.size())}),
        period_(period_of(operand, shape)),
        buffer_(buffer) {}

  // Only whole tiles may be read from the operand itself.
  char* block(int64_t first, int64_t count, bool is_whole_tiles) {
    if (first % period_ == phase_ && count == count_) return place_;
    phase_ = first % period_;
    count_ = count;
    place_ = buffer_;
    const int width = size_of(operand_.dtype);
    walk_.visit(first, first + count, [&](int64_t position, const auto& offsets, int64_t length) {
      char *source = operand_.at(offsets[0]), *target = buffer_ + (position - first) * width;
      if (walk_.step(0) == 0) {
        fill_with(operand_.dtype, source, target, length);
      } else if (length == count && is_whole_tiles) {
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
  char* const buffer_;
  char* place_ = nullptr;
  int64_t phase_ = 0, count_ = 0;
};

// Runs a program over one range of positions.
class FusedRun {
 public:
  FusedRun(const FusedProgram& program, int64_t block)
      : program_(program),
        whole_(*program.steps.back().result),
        tile_(float_kernels(program.dtype).fused_tile),
        block_(block),
        code_(program) {
    for (int value = 0; value < program.operands.size() + program.steps.size(); ++value)
      places_[value] = first_place(value);
  }

  void run(int64_t first, int64_t last) {
    const int64_t end = last - (last - first) % tile_;
    for (; first < end; first += block_) {
      for (int value : streams_) places_[value].data = program_.array_of(value)->at(first);
      run_block(first, std::min(block_, end - first));
    }
    if (end < last) run_remainder(end, last - end);
  }

 private:
  FusedPlace first_place(int value) {
    const int64_t width = program_.is_bool(value) ? 1 : size_of(program_.dtype);
    const Array* array = program_.array_of(value);
    if (array && !program_.is_scalar(value)) {
      if (array->size == whole_.size) {
        streams_.push_back(value);
      } else {
        spread_.emplace_back(value, *array, whole_.shape, arena_.take(block_ * width));
      }
      return {nullptr, width};
    }
    const int64_t length = code_.needs_block(value) ? block_ : code_.needs_tile(value) ? tile_ : 0;
    if (length == 0) return {array ? array->at(0) : nullptr, 0};
    char* const room = arena_.take(length * width);
    if (!array) return {room, code_.needs_block(value) ? width : 0};
    fill_with(array->dtype, array->at(0), room, length);
    return {room, 0};
  }

  void run_block(int64_t first, int64_t count) {
    for (SpreadOperand& operand : spread_)
      places_[operand.value].data = operand.block(first, count, count >= tile_);
    code_.run(places_, count, {after_block(0), after_block(streams_.size() > 1)});
  }

  uintptr_t after_block(int stream) const {
    const FusedPlace& place = places_[streams_[stream]];
    return reinterpret_cast<uintptr_t>(place.data) + block_ * place.width;
  }

  // Less than a tile is left, so it passes through copies that are long enough.
  void run_remainder(int64_t first, int64_t count) {
    for (int value : streams_) {
      FusedPlace& place = places_[value];
      place.data = arena_.take(tile_ * place.width);
      if (value >= program_.operands.size()) continue;
      std::memset(place.data, 0, tile_ * place.width);
      std::memcpy(place.data, program_.array_of(value)->at(first), count * place.width);
    }
    run_block(first, count);
    for (int value : streams_) {
      if (value < program_.operands.size()) continue;
      const FusedPlace& place = places_[value];
      std::memcpy(program_.array_of(value)->at(first), place.data, count * place.width);
    }
  }

  const FusedProgram& program_;
  const Array& whole_;
  const int64_t tile_, block_;
  FusedCode code_;
  Arena arena_;
  // The values that are whole arrays: operands and results.
  SmallVector<int, 8> streams_;
  std::vector<SpreadOperand> spread_;
  FusedPlace places_[kMostFusedValues];
};

// A whole number of tiles. If it is also one of short rows, they are laid out once for all blocks.
int64_t block_length(const FusedProgram& program) {
  const Array& whole = *program.steps.back().result;
  const int64_t usual = kFusedBlockBytes / size_of(program.dtype);
  const int64_t tile = float_kernels(program.dtype).fused_tile;
  if (whole.size <= usual) return ceil_div(whole.size, tile) * tile;
  int64_t unit = tile;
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
