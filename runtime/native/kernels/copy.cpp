#include "kernels/copy.h"

#include <cstring>

#include "core/thread_pool.h"
#include "kernels/isa.h"
#include "kernels/walk.h"

namespace tapeflow {
namespace {

constexpr int kSource = 0, kTarget = 1;

template <class T>
void copy_runs(const Walk<2>& walk, const T* source, T* target) {
  const int64_t source_step = walk.step(kSource), target_step = walk.step(kTarget);
  parallel_for(product(walk.shape), grain_for(1), [&](int64_t first, int64_t last) {
    walk.visit(first, last, [&](int64_t, const auto& offsets, int64_t count) {
      const T* from = source + offsets[kSource];
      T* to = target + offsets[kTarget];
      if (target_step == 1 && source_step == 1) {
        std::memcpy(to, from, count * sizeof(T));
      } else if (target_step == 1 && source_step == 0) {
        std::fill_n(to, count, *from);
      } else {
        for (int64_t i = 0; i < count; ++i) to[i * target_step] = from[i * source_step];
      }
    });
  });
}

template <class T>
void transpose_block(const T* source, int64_t source_stride, T* target, int64_t target_stride,
                     int64_t rows, int64_t columns) {
  if constexpr (sizeof(T) == 4 || sizeof(T) == 8) {
    const FloatKernels& table = sizeof(T) == 4 ? kernels().float32 : kernels().float64;
    table.transpose(source, source_stride, target, target_stride, rows, columns);
  } else {
    for (int64_t c = 0; c < columns; ++c) {
      for (int64_t r = 0; r < rows; ++r)
        target[c * target_stride + r] = source[r * source_stride + c];
    }
  }
}

// Through a copy of the block, so that each line of the source is read once and the target is
// written in long runs.
template <class T>
struct StagedBlock {
  static constexpr int64_t kRows = 128, kColumns = 128 / sizeof(T);

  static void transpose(const T* source, int64_t source_stride, T* target, int64_t target_stride,
                        int64_t rows, int64_t columns) {
    if (columns < kColumns)
      return transpose_block(source, source_stride, target, target_stride, rows, columns);
    alignas(64) T copy[kRows][kColumns];
    for (int64_t r = 0; r < rows; ++r)
      std::memcpy(copy[r], source + r * source_stride, sizeof copy[r]);
    transpose_block(copy[0], kColumns, target, target_stride, rows, kColumns);
  }
};

// The target is contiguous along the last axis and the source along `across`: the plane of the two
// goes in tiles, so that both sides use whole cache lines.
template <class T>
void copy_tiles(const Walk<2>& walk, int across, const T* source, T* target) {
  const int inner = walk.shape.size() - 1;
  const int64_t rows = walk.shape[inner], columns = walk.shape[across];
  const int64_t source_stride = walk.step(kSource), target_stride = walk.strides[kTarget][across];
  // Rows a round number of bytes apart share few cache sets, and so few of them can be kept.
  const bool is_round = source_stride * sizeof(T) % 256 == 0;
  const bool is_staged = is_round && rows * columns * sizeof(T) > 256 * 1024;
  const int64_t height = is_staged ? StagedBlock<T>::kRows : is_round ? 16 : 256;
  const int64_t width = is_staged ? StagedBlock<T>::kColumns : 64;
  const auto transpose = is_staged ? StagedBlock<T>::transpose : transpose_block<T>;
  Dims planes = walk.shape;
  planes[inner] = planes[across] = 1;
  const Walk<2> outer(planes, walk.strides);
  const int64_t bands = ceil_div(columns, width);
  const int64_t band_cost = rows * std::min(columns, width) * 2;
  parallel_for(product(planes) * bands, grain_for(band_cost), [&](int64_t first, int64_t last) {
    for (int64_t task = first; task < last; ++task) {
      const int64_t plane = task / bands, c = task % bands * width;
      outer.visit(plane, plane + 1, [&](int64_t, const auto& offsets, int64_t) {
        for (int64_t r = 0; r < rows; r += height) {
          transpose(source + offsets[kSource] + r * source_stride + c, source_stride,
                    target + offsets[kTarget] + c * target_stride + r, target_stride,
                    std::min(height, rows - r), std::min(width, columns - c));
        }
      });
    }
  });
}

}  // namespace

void copy_strided(DType dtype, const Dims& shape, const void* source, const Dims& source_strides,
                  void* target, const Dims& target_strides) {
  int64_t size = 1;
  bool is_one_run = true;
  for (int axis = shape.size() - 1; axis >= 0; size *= shape[axis--])
    is_one_run &=
        shape[axis] == 1 || (source_strides[axis] == size && target_strides[axis] == size);
  if (size == 0) return;
  if (is_one_run && size < kCostOfGrain)
    return void(std::memcpy(target, source, size * size_of(dtype)));
  const Walk<2> walk(shape, {source_strides, target_strides});
  const Dims& strides = walk.strides[kSource];
  const int across =
      static_cast<int>(std::find(strides.begin(), strides.end(), 1) - strides.begin());
  const bool transposes =
      across < strides.size() - 1 && walk.step(kTarget) == 1 && std::abs(walk.step(kSource)) > 1;
  visit_width(dtype, [&]<class T>(T) {
    if (transposes) {
      copy_tiles(walk, across, static_cast<const T*>(source), static_cast<T*>(target));
    } else {
      copy_runs(walk, static_cast<const T*>(source), static_cast<T*>(target));
    }
  });
}

void copy_into(const Array& target, const void* source, const Dims& source_strides) {
  copy_strided(target.dtype, target.shape, source, source_strides, target.at(0),
               contiguous_strides(target.shape));
}

void copy_bytes(const Array& source, const Array& target) {
  if (source.size > 0 && source.at(0) != target.at(0))
    std::memcpy(target.at(0), source.at(0), source.bytes());
}

void select(const Array& condition, const Array& x, const Array& y, const Array& out) {
  const int rank = out.rank();
  const Walk<3> walk(out.shape,
                     {broadcast_strides(condition.shape, rank), broadcast_strides(x.shape, rank),
                      broadcast_strides(y.shape, rank)});
  visit_width(out.dtype, [&]<class T>(T) {
    parallel_for(out.size, grain_for(2), [&](int64_t first, int64_t last) {
      walk.visit(first, last, [&](int64_t position, const auto& offsets, int64_t count) {
        const uint8_t* flags = condition.data<uint8_t>() + offsets[0];
        const T *yes = x.data<T>() + offsets[1], *no = y.data<T>() + offsets[2];
        T* __restrict to = out.data<T>() + position;
        const auto loop = [&](int64_t flag_step, int64_t yes_step, int64_t no_step) {
          for (int64_t i = 0; i < count; ++i) {
            if constexpr (std::is_integral_v<T>) {
              const T mask = flags[i * flag_step] ? ~T{0} : T{0};
              to[i] = (yes[i * yes_step] & mask) | (no[i * no_step] & ~mask);
            } else {
              to[i] = flags[i * flag_step] ? yes[i * yes_step] : no[i * no_step];
            }
          }
        };
        // Constant steps let the compiler vectorize the usual cases.
        const int64_t flag_step = walk.step(0), yes_step = walk.step(1), no_step = walk.step(2);
        if (flag_step && yes_step) return no_step ? loop(1, 1, 1) : loop(1, 1, 0);
        if (flag_step && no_step) return loop(1, 0, 1);
        loop(flag_step, yes_step, no_step);
      });
    });
  });
}

}  // namespace tapeflow
