// Gather, and scatter, its transpose.
#pragma once

#include "core/array.h"
#include "kernels/elementwise.h"

namespace tapeflow {

// What an index outside its axis does. One that is skipped gathers zeros and scatters nothing.
enum class BadIndex { kFail, kSkipNegative, kSkip };

// A table seen as [batch, outer, slots, inner], and the rows taken from it as
// [batch, outer, count, inner]. An index addresses the slots with one number for each of `axes`.
struct Lookup {
  int64_t batch, outer, count, inner;
  Dims axes;
  BadIndex bad_index;
};

void gather(const Lookup& lookup, const Array& table, const Array& indices, const Array& rows);

// `out` becomes `table` with `rows` combined into it in order, or written over it if `combine` is
// null. It may share the table's buffer: a bad index is found before anything is written.
// For halves, `combine` works on float32, and each element is rounded once.
void scatter(const Lookup& lookup, const BinaryKernel* combine, const Array& table,
             const Array& indices, const Array& rows, const Array& out);

}  // namespace tapeflow
