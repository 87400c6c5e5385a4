// What fused_matmul and fused_convolve share: each gives product + addend, and then perhaps its
// relu, with the same bits as the separate ops.
#pragma once

#include "core/array.h"
#include "core/error.h"
#include "kernels/copy.h"
#include "kernels/kernel_table.h"

namespace tapeflow {

inline void check_addend(const Array& addend, const Array& result) {
  if (addend.rank() == 1 && addend.size == result.dim(-1)) return;
  require(can_broadcast(addend.shape, result.shape) &&
              broadcast_shapes(addend.shape, result.shape) == result.shape,
          "cannot broadcast an addend of shape ", addend.shape, " to ", result.shape);
}

struct FusedEpilogue {
  FusedEpilogue(const Array& addend, bool rectifies, const Array& result) {
    const int64_t columns = result.dim(-1);
    const bool is_row = addend.size == columns && addend.rank() > 0 && addend.dim(-1) == columns;
    epilogue = {addend.at(0), is_row ? 0 : columns, rectifies};
    if (is_row || addend.size == result.size) return;
    expanded = Array::uninitialized(result.dtype, result.shape);
    copy_into(expanded, addend.at(0), broadcast_strides(addend.shape, result.rank()));
    epilogue.addend = expanded.at(0);
  }

  Array expanded;
  Epilogue epilogue;
};

}  // namespace tapeflow
