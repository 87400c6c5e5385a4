#pragma once

#include "core/array.h"
#include "kernels/kernel_table.h"

namespace tapeflow {

// The k x n matrix that `owner` holds, in panels, if it has proved to be weights that stay as they
// are. The copy lives in the buffer's notes, and products give the same bits with it as without.
PackedMatrix packed_copy(const Array& owner, const MatrixView& matrix, int64_t k, int64_t n);

}  // namespace tapeflow
