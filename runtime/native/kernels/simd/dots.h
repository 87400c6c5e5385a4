// Products that are too thin for the register tile.
#pragma once

#include "kernels/kernel_table.h"
#include "kernels/simd/math.h"

namespace tapeflow {
namespace {

// The dot products of `Count` vectors, `stride` apart, with one other.
template <class T, int Count>
void dots(const T* many, int64_t stride, const T* one, int64_t length, T* out, int64_t out_stride) {
  constexpr int L = kLanes<T>, kRun = 256;
  Vector<T> totals[Count] = {};
  for (int64_t i = 0; i < length;) {
    Vector<T> sums[Count] = {};
    const int64_t run_end = smaller(length, i + kRun * L);
    for (; i + L <= run_end; i += L) {
      const Vector<T> factor = load(one + i);
      TAPEFLOW_UNROLL
      for (int r = 0; r < Count; ++r)
        sums[r] = multiply_add<T>(load(many + r * stride + i), factor, sums[r]);
    }
    if (const int64_t rest = run_end - i) {
      const Vector<T> factor = load_part(one + i, rest);
      TAPEFLOW_UNROLL
      for (int r = 0; r < Count; ++r)
        sums[r] = multiply_add<T>(load_part(many + r * stride + i, rest), factor, sums[r]);
      i = run_end;
    }
    TAPEFLOW_UNROLL
    for (int r = 0; r < Count; ++r) totals[r] += sums[r];
  }
  TAPEFLOW_UNROLL
  for (int r = 0; r < Count; ++r) out[r * out_stride] = fold_lanes<T, add<T>>(totals[r]);
}

template <class T>
void dot_product(const Product& p) {
  struct Side {
    const T* data;
    int64_t count, stride, out_stride;
  };
  const Side a = {static_cast<const T*>(p.a.data), p.m, p.a.row_stride, p.c_row_stride};
  const Side b = {static_cast<const T*>(p.b.data), p.n, p.b.column_stride, 1};
  const Side &many = p.m > p.n ? a : b, &few = p.m > p.n ? b : a;
  constexpr int kGroup = 8;
  for (int64_t i = 0, group; i < many.count; i += group) {
    group = many.count - i >= kGroup ? kGroup : 1;
    for (int64_t j = 0; j < few.count; ++j) {
      T* out = static_cast<T*>(p.c) + i * many.out_stride + j * few.out_stride;
      (group == 1 ? dots<T, 1> : dots<T, kGroup>)(many.data + i * many.stride, many.stride,
                                                  few.data + j * few.stride, p.k, out,
                                                  many.out_stride);
    }
  }
}

template <class T, int Rows>
[[gnu::flatten]] void channel_rows(const ChannelProduct& shared_product, int64_t first) {
  const ChannelProduct p = shared_product;
  for_each_vector<T>(p.channels, [&](int64_t channel, auto read, auto write) {
    Vector<T> sums[Rows] = {};
    for (int64_t j = 0; j < p.k; ++j) {
      const T* const a = static_cast<const T*>(p.a) + p.a_columns[j] + channel;
      const Vector<T> factor = read(static_cast<const T*>(p.b) + j * p.channels + channel);
      TAPEFLOW_UNROLL
      for (int r = 0; r < Rows; ++r)
        sums[r] = multiply_add<T>(read(a + p.a_rows[first + r]), factor, sums[r]);
    }
    TAPEFLOW_UNROLL
    for (int r = 0; r < Rows; ++r)
      write(static_cast<T*>(p.c) + (first + r) * p.channels + channel, sums[r]);
  });
}

template <class T>
void channel_product(const ChannelProduct& p) {
  constexpr int kGroup = 4;
  int64_t i = 0;
  for (; i + kGroup <= p.m; i += kGroup) channel_rows<T, kGroup>(p, i);
  for (; i < p.m; ++i) channel_rows<T, 1>(p, i);
}

}  // namespace
}  // namespace tapeflow
