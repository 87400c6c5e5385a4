// Reductions and scans. None takes a half dtype.
#pragma once

#include "core/array.h"

namespace tapeflow {

enum class Reducer { kSum, kProduct, kMax, kMin };

// Bit i of `axes` says that axis i is reduced. Float sums are pairwise.
void reduce(Reducer reducer, const Array& x, uint64_t axes, const Array& out);
void reduce_mean(const Array& x, uint64_t axes, const Array& out);

// The first index of the largest or smallest value along `axis`. NaN is passed over.
void arg_extreme(bool largest, const Array& x, int axis, const Array& out);

// `reducer` is kSum or kProduct.
void scan(Reducer reducer, const Array& x, int axis, bool exclusive, bool reverse,
          const Array& out);

}  // namespace tapeflow
