// Sorting and searching. NaN counts as the largest value, and the two zeros as equal.
#pragma once

#include "core/array.h"

namespace tapeflow {

// The indices of the first out.dim(-1) elements of each row in sorted order. Ties keep theirs.
void argsort(const Array& x, bool descending, const Array& out);

// Where each value would go in its row of `sorted`: before its equals, or after them.
void search_sorted(const Array& sorted, const Array& values, bool after_equals, const Array& out);

// Numbers the distinct values of a vector as they first appear; every NaN is distinct. Writes each
// element's number to `groups`, and returns the index of each number's first element.
Array unique(const Array& x, const Array& groups);

// The coordinates of the true elements, as an int64 matrix.
Array true_coordinates(const Array& flags);

}  // namespace tapeflow
