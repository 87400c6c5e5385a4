// Primitives that rearrange whole tensors.
#include "kernels/copy.h"
#include "ops/families.h"

namespace tapeflow {
namespace {

// Replaces the one -1 that `sizes` may hold, and returns its place or null.
int64_t* find_open_size(Dims& sizes, int64_t stand_in) {
  int64_t* open = nullptr;
  for (int64_t& size : sizes) {
    if (size != -1) continue;
    require(!open, "only one size may be -1");
    open = &size;
  }
  if (open) *open = stand_in;
  return open;
}

int64_t product_without_zeros(const Dims& shape) {
  int64_t result = 1;
  for (int64_t dim : shape) result *= std::max<int64_t>(dim, 1);
  return result;
}

void reshape_rule(Call& call) {
  const Array& x = call.in(0);
  if (call.in(1).rank() == 0) fail(ErrorKind::kValue, "the shape must be a list, such as [-1]");
  const Dims requested = call.integers(1);
  Dims shape = requested;
  if (int64_t* open = find_open_size(shape, 1)) {
    const int64_t known = checked_size(shape);
    // With a zero on both sides, the other dimensions decide.
    *open =
        known > 0 ? x.size / known : product_without_zeros(x.shape) / product_without_zeros(shape);
  }
  require(checked_size(shape) == x.size, "cannot reshape ", x.size, " elements to ", requested);
  call.declare(x.dtype, shape);
}

Dims permuted(const Dims& dims, const Dims& permutation) {
  require(permutation.size() == dims.size(), "the permutation ", permutation, " must have ",
          dims.size(), " axes");
  Dims result;
  uint64_t seen = 0;
  for (int64_t given : permutation) {
    const int axis = normalize_axis(given, dims.size());
    require(!(seen >> axis & 1), "the permutation ", permutation, " repeats axis ", axis);
    seen |= uint64_t{1} << axis;
    result.push_back(dims[axis]);
  }
  return result;
}

void transpose_rule(Call& call) {
  call.declare(call.in(0).dtype, permuted(call.in(0).shape, call.attributes));
}

void transpose_kernel(Call& call) {
  copy_into(call.out(), call.in(0).at(0),
            permuted(contiguous_strides(call.in(0).shape), call.attributes));
}

void broadcast_to_rule(Call& call) {
  const Array& x = call.in(0);
  const Dims shape = call.integers(1);
  call.declare(x.dtype, shape);
  require(can_broadcast(x.shape, shape) && broadcast_shapes(x.shape, shape) == shape,
          "cannot broadcast shape ", x.shape, " to ", shape);
}

void broadcast_to_kernel(Call& call) {
  const Array& x = call.in(0);
  if (x.size == call.out().size) return share_first_operand(call);
  call.out().allocate();
  copy_into(call.out(), x.at(0), broadcast_strides(x.shape, call.out().rank()));
}

void concat_rule(Call& call) {
  const Array& first = call.in(0);
  const int axis = normalize_axis(call.attributes[0], first.rank());
  Dims shape = first.shape;
  int64_t total = 0;
  for (const Array* piece : call.inputs) {
    if (piece->rank() == first.rank()) shape[axis] = piece->shape[axis];
    require(piece->shape == shape, "shapes ", first.shape, " and ", piece->shape,
            " differ outside axis ", axis);
    total = std::min(total + shape[axis], kMaxElements + 1);
  }
  shape[axis] = total;
  call.declare(first.dtype, shape);
}

void concat_kernel(Call& call) {
  const Array& whole = call.out();
  const int axis = normalize_axis(call.attributes[0], whole.rank());
  const Dims strides = contiguous_strides(whole.shape);
  int64_t offset = 0;
  for (const Array* piece : call.inputs) {
    copy_strided(whole.dtype, piece->shape, piece->at(0), contiguous_strides(piece->shape),
                 whole.at(offset), strides);
    offset += piece->shape[axis] * strides[axis];
  }
}

void split_rule(Call& call) {
  const Array& x = call.in(0);
  const int axis = normalize_axis(call.attributes[0], x.rank());
  const Dims requested = call.integers(1);
  Dims sizes = requested;
  int64_t* open = find_open_size(sizes, 0);
  int64_t left = x.shape[axis];
  for (int64_t size : sizes) left = size < 0 || size > left ? -1 : left - size;
  require(open ? left >= 0 : left == 0, "cannot split ", x.shape[axis], " into sizes ", requested);
  require(!sizes.empty(), "there must be at least one piece");
  if (open) *open = left;
  Dims shape = x.shape;
  for (int64_t size : sizes) {
    shape[axis] = size;
    call.declare(x.dtype, shape);
  }
}

void split_kernel(Call& call) {
  const Array& whole = call.in(0);
  const int axis = normalize_axis(call.attributes[0], whole.rank());
  const Dims strides = contiguous_strides(whole.shape);
  int64_t offset = 0;
  for (int i = 0; i < call.output_count(); ++i) {
    copy_into(call.out(i), whole.at(offset), strides);
    offset += call.out(i).shape[axis] * strides[axis];
  }
}

constexpr Definition kLayoutFamily[] = {
    {"reshape", "x shape:index", "", kAnyDType, reshape_rule, share_first_operand, kOwnsResults},
    {"transpose", "x", "permutation*", kAnyDType, transpose_rule, transpose_kernel},
    {"broadcast_to", "x shape:index", "", kAnyDType, broadcast_to_rule, broadcast_to_kernel,
     kOwnsResults | kBroadcasts},
    {"concat", "values*", "axis", kAnyDType, concat_rule, concat_kernel},
    {"split", "x sizes:index", "axis", kAnyDType, split_rule, split_kernel},
};

}  // namespace

Family layout_family() { return kLayoutFamily; }

}  // namespace tapeflow
