#include "kernels/elementwise.h"

#include <cstring>

#include "core/thread_pool.h"
#include "kernels/cast.h"
#include "kernels/walk.h"

namespace tapeflow {
namespace {

constexpr int64_t kHalfBlock = 512, kTiledRowBytes = 2048;

// Whether `x` is one row that repeats to fill `out`, as a bias does.
bool is_repeated_row(const Array& x, const Array& out) {
  int axis = 1;
  for (int64_t covered = 1; covered < x.size; ++axis) {
    if (x.dim(-axis) != out.dim(-axis)) return false;
    covered *= x.dim(-axis);
  }
  return true;
}

// A short row is first repeated into a long one, so that the kernel is called less often.
void map_rows(const BinaryKernel& kernel, int cost, const Array& whole, const Array& row,
              bool row_is_first, const Array& out) {
  alignas(64) char tiled[kTiledRowBytes];
  const int64_t bytes = row.bytes();
  const int64_t copies =
      std::clamp<int64_t>(kTiledRowBytes / bytes, 1, 1 + out.size / row.size / 8);
  for (int64_t i = 0; copies > 1 && i < copies; ++i)
    std::memcpy(tiled + i * bytes, row.at(0), bytes);
  const char* const repeated = copies > 1 ? tiled : row.at(0);
  const int64_t length = copies * row.size, width = size_of(row.dtype);
  parallel_for(out.size, grain_for(cost), [&](int64_t first, int64_t last) {
    for (int64_t offset = first % length, count; first < last; first += count, offset = 0) {
      count = std::min(length - offset, last - first);
      const char *x = whole.at(first), *y = repeated + offset * width;
      kernel(row_is_first ? y : x, row_is_first ? x : y, out.at(first), count, Repeat::kNeither);
    }
  });
}

}  // namespace

void UnaryKernel::operator()(const void* x, void* out, int64_t count) const {
  if (!contains(kHalves, dtype)) return loop(x, out, count);
  float block[kHalfBlock];
  for (int64_t i = 0; i < count; i += kHalfBlock) {
    const int64_t length = std::min(kHalfBlock, count - i);
    widening_loop(dtype)(static_cast<const uint16_t*>(x) + i, block, length);
    loop(block, block, length);
    narrowing_loop(dtype)(block, static_cast<uint16_t*>(out) + i, length);
  }
}

void BinaryKernel::run_widened(const void* x, const void* y, void* out, int64_t count,
                               Repeat repeat) const {
  float x_block[kHalfBlock], y_block[kHalfBlock], out_block[kHalfBlock];
  for (int64_t i = 0; i < count; i += kHalfBlock) {
    const int64_t length = std::min(kHalfBlock, count - i);
    const auto widen = [&](const void* halves, float* block, bool repeats) {
      widening_loop(dtype)(static_cast<const uint16_t*>(halves) + (repeats ? 0 : i), block,
                           repeats ? 1 : length);
    };
    widen(x, x_block, repeat == Repeat::kFirst);
    widen(y, y_block, repeat == Repeat::kSecond);
    if (gives_bool) {
      loop(x_block, y_block, static_cast<uint8_t*>(out) + i, length, repeat);
    } else {
      loop(x_block, y_block, out_block, length, repeat);
      narrowing_loop(dtype)(out_block, static_cast<uint16_t*>(out) + i, length);
    }
  }
}

void map(const UnaryKernel& kernel, int cost, const Array& x, const Array& out) {
  if (out.size * cost < kCostOfGrain) return kernel(x.at(0), out.at(0), out.size);
  parallel_for(out.size, grain_for(cost), [&](int64_t first, int64_t last) {
    kernel(x.at(first), out.at(first), last - first);
  });
}

void map_broadcast(const BinaryKernel& kernel, int cost, const Array& x, const Array& y,
                   const Array& out) {
  const bool x_is_whole = x.size == out.size, y_is_whole = y.size == out.size;
  if ((x_is_whole || x.size == 1) && (y_is_whole || y.size == 1)) {
    const Repeat repeat = !x_is_whole   ? Repeat::kFirst
                          : !y_is_whole ? Repeat::kSecond
                                        : Repeat::kNeither;
    if (out.size * cost < kCostOfGrain)
      return kernel(x.at(0), y.at(0), out.at(0), out.size, repeat);
    return parallel_for(out.size, grain_for(cost), [&](int64_t first, int64_t last) {
      kernel(x.at(x_is_whole ? first : 0), y.at(y_is_whole ? first : 0), out.at(first),
             last - first, repeat);
    });
  }
  if (x_is_whole && is_repeated_row(y, out)) return map_rows(kernel, cost, x, y, false, out);
  if (y_is_whole && is_repeated_row(x, out)) return map_rows(kernel, cost, y, x, true, out);
  const Walk<2> walk(
      out.shape, {broadcast_strides(x.shape, out.rank()), broadcast_strides(y.shape, out.rank())});
  const Repeat repeat = walk.step(0) == 0   ? Repeat::kFirst
                        : walk.step(1) == 0 ? Repeat::kSecond
                                            : Repeat::kNeither;
  parallel_for(out.size, grain_for(cost), [&](int64_t first, int64_t last) {
    walk.visit(first, last, [&](int64_t position, const auto& offsets, int64_t count) {
      kernel(x.at(offsets[0]), y.at(offsets[1]), out.at(position), count, repeat);
    });
  });
}

}  // namespace tapeflow
