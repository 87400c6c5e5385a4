#include "kernels/packing.h"

#include "core/error.h"
#include "core/notes.h"
#include "core/thread_pool.h"
#include "kernels/isa.h"

namespace tapeflow {
namespace {

// A training step multiplies by a weight twice, and then changes it.
constexpr int kProductsBeforePacking = 2;
constexpr int64_t kFewestPackedBytes = 512;

Buffer pack(DType dtype, const MatrixView& matrix, int64_t k, int64_t n, int64_t bytes) {
  const FloatKernels& table = float_kernels(dtype);
  const int64_t width = table.panel_width, size = size_of(dtype);
  Buffer packed = Buffer::allocate(bytes);
  parallel_for(ceil_div(n, width), grain_for(k * width), [&](int64_t first, int64_t last) {
    for (int64_t column = first * width; column < last * width; column += width) {
      const char* corner =
          static_cast<const char*>(matrix.data) + column * matrix.column_stride * size;
      table.pack_panel({corner, matrix.row_stride, matrix.column_stride}, k,
                       std::min(width, n - column),
                       static_cast<char*>(packed.data()) + column * k * size);
    }
  });
  return packed;
}

}  // namespace

PackedMatrix packed_copy(const Array& owner, const MatrixView& matrix, int64_t k, int64_t n) {
  if (owner.bytes() < kFewestPackedBytes) return {};
  const int64_t bytes = k * ceil_div(n * size_of(owner.dtype), 64) * 64;
  if (bytes > owner.bytes() + owner.bytes() / 2 + 16384) return {};  // It would be mostly padding.
  Notes* const notes = owner.buffer.notes();
  if (!notes) return {};
  const int64_t layout[] = {k, n, matrix.row_stride, size_of(owner.dtype),
                            float_kernels(owner.dtype).panel_width};
  if (!notes->is_packed) {
    if (notes->products > kProductsBeforePacking || notes->products++ != kProductsBeforePacking)
      return {};
    try {
      notes->packed = pack(owner.dtype, matrix, k, n, bytes);
    } catch (const Error&) {
      return {};  // Memory is short, and the product needs no copy.
    }
    std::ranges::copy(layout, notes->packed_as);
    notes->is_packed = true;
  }
  if (!std::ranges::equal(layout, notes->packed_as)) return {};
  return {notes->packed.data(), k, 0};
}

}  // namespace tapeflow
