// Primitives that read or write parts of a tensor.
#include <bit>

#include "kernels/arithmetic.h"
#include "kernels/copy.h"
#include "kernels/lookup.h"
#include "ops/families.h"

namespace tapeflow {
namespace {

// The part of a tensor that tf.strided_slice's arguments select. Its begin, end and strides are
// the call's last three operands, and its masks are the attributes.
class Selection {
 public:
  explicit Selection(const Call& call)
      : whole_(call.in(0).shape), whole_strides_(contiguous_strides(whole_)) {
    const int first = call.inputs.size() - 3;
    const Dims begins = call.integers(first), ends = call.integers(first + 1),
               steps = call.integers(first + 2);
    const int count = begins.size();
    require(call.attributes.size() == 5, "expected five masks");
    require(ends.size() == count && steps.size() == count,
            "begin, end and strides must have one length");
    require(count < 64, "there may be at most 63 indices");
    const auto mask = [&](int i) {
      return static_cast<uint64_t>(call.attributes[i]) & ((uint64_t{1} << count) - 1);
    };
    const uint64_t open_begin = mask(0), open_end = mask(1), ellipsis = mask(2),
                   new_axis = mask(3) & ~ellipsis, shrink = mask(4);
    require(std::popcount(ellipsis) <= 1, "there may be only one ellipsis");
    const int named = count - std::popcount(ellipsis | new_axis);
    require(named <= whole_.size(), named, " indices are too many for ", whole_.size(),
            " dimensions");
    for (int i = 0; i < count; ++i) {
      if (ellipsis >> i & 1) {
        take_whole_axes(whole_.size() - named);
      } else if (new_axis >> i & 1) {
        add_axis(1, 0);
      } else if (shrink >> i & 1) {
        take_index(begins[i]);
      } else {
        take_range(open_begin >> i & 1 ? nullptr : &begins[i],
                   open_end >> i & 1 ? nullptr : &ends[i], steps[i]);
      }
    }
    take_whole_axes(whole_.size() - axis_);
  }

  int64_t offset = 0;
  Dims shape, strides;

 private:
  void add_axis(int64_t size, int64_t stride) {
    shape.push_back(size);
    strides.push_back(stride);
  }

  void take_whole_axes(int count) {
    for (; count > 0; --count, ++axis_) add_axis(whole_[axis_], whole_strides_[axis_]);
  }

  void take_index(int64_t index) {
    const int64_t size = whole_[axis_];
    require(index >= -size && index < size, "index ", index, " is out of range for axis ", axis_,
            " of size ", size);
    offset += (index < 0 ? index + size : index) * whole_strides_[axis_++];
  }

  void take_range(const int64_t* begin, const int64_t* end, int64_t step) {
    require(step != 0, "the step of a slice must not be zero");
    const int64_t size = whole_[axis_], stride = whole_strides_[axis_++];
    step = std::clamp(step, -size - 1, size + 1);
    const int64_t low = step > 0 ? 0 : -1, high = low + size;
    const auto bound = [&](int64_t i) { return std::clamp(i < 0 ? i + size : i, low, high); };
    const int64_t first = begin ? bound(*begin) : step > 0 ? low : high;
    const int64_t stop = end ? bound(*end) : step > 0 ? high : low;
    const int64_t length =
        ceil_div(std::max<int64_t>(0, step > 0 ? stop - first : first - stop), std::abs(step));
    if (length > 0) offset += first * stride;
    add_axis(length, step * stride);
  }

  const Dims& whole_;
  const Dims whole_strides_;
  int axis_ = 0;
};

void slice_rule(Call& call) { call.declare(call.in(0).dtype, Selection(call).shape); }

// The kernels select anew, so they check that no other thread has changed the indices meanwhile.
Selection selection_of_shape(const Call& call, const Dims& shape) {
  const Selection selection(call);
  require(selection.shape == shape, "cannot assign shape ", shape, " to a slice of shape ",
          selection.shape);
  return selection;
}

void slice_kernel(Call& call) {
  const Selection selection = selection_of_shape(call, call.out().shape);
  copy_into(call.out(), call.in(0).at(selection.offset), selection.strides);
}

void update_slice_rule(Call& call) {
  selection_of_shape(call, call.in(1).shape);
  like_first_operand(call);
}

void update_slice_kernel(Call& call) {
  const Array& values = call.in(1);
  const Selection selection = selection_of_shape(call, values.shape);
  copy_bytes(call.in(0), call.out());
  copy_strided(values.dtype, values.shape, values.at(0), contiguous_strides(values.shape),
               call.out().at(selection.offset), selection.strides);
}

// Indices address `axis` of the table or, if `nd` is set, as many axes from there as their last
// dimension is long. Their first `batch_dims` dimensions run along with the table's.
struct LookupPlan {
  explicit LookupPlan(const Call& call) {
    const Dims &table = call.in(0).shape, &indices = call.in(1).shape;
    const int64_t given_axis = call.attributes[0], batch_dims = call.attributes[1],
                  policy = call.attributes[3];
    const bool is_nd = call.attributes[2];
    require(!is_nd || !indices.empty(), "indices must have at least one dimension");
    const int axis = is_nd && given_axis == table.size() ? table.size()
                                                         : normalize_axis(given_axis, table.size());
    const int index_rank = indices.size() - is_nd;
    const int64_t depth = is_nd ? indices.back() : 1;
    require(depth <= table.size() - axis, "indices of length ", depth, " are too long for shape ",
            table);
    require(batch_dims >= 0 && batch_dims <= std::min(axis, index_rank), "batch_dims is ",
            batch_dims, ", but must be in [0, ", std::min(axis, index_rank), "]");
    const int batch = static_cast<int>(batch_dims), after = axis + static_cast<int>(depth);
    require(table.slice(0, batch) == indices.slice(0, batch), "the first ", batch,
            " dimensions of shapes ", table, " and ", indices, " differ");
    require(policy >= 0 && policy <= static_cast<int>(BadIndex::kSkip),
            "unknown policy for bad indices");
    lookup = {product(table, 0, batch),
              product(table, batch, axis),
              product(indices, batch, index_rank),
              product(table, after, table.size()),
              table.slice(axis, after),
              static_cast<BadIndex>(policy)};
    rows_shape = table.slice(0, axis);
    rows_shape.append(indices.slice(batch, index_rank));
    rows_shape.append(table.from(after));
  }

  Lookup lookup;
  Dims rows_shape;
};

void gather_rule(Call& call) { call.declare(call.in(0).dtype, LookupPlan(call).rows_shape); }

void gather_kernel(Call& call) {
  gather(LookupPlan(call).lookup, call.in(0), call.in(1), call.out());
}

void scatter_rule(Call& call) {
  const LookupPlan plan(call);
  const Array &table = call.in(0), &updates = call.in(2);
  require(updates.shape == plan.rows_shape, "updates must have shape ", plan.rows_shape, ", not ",
          updates.shape);
  require(table.size > 0 || updates.size == 0 || plan.lookup.bad_index != BadIndex::kFail,
          "every index is out of range for the empty shape ", table.shape);
  like_first_operand(call);
}

void scatter_with(Call& call, const BinaryKernel* combine) {
  scatter(LookupPlan(call).lookup, combine, call.in(0), call.in(1), call.in(2), call.out());
}

constexpr const char* kLookupAttributes = "axis batch_dims nd policy";
constexpr const char* kScatterOperands = "x indices:index updates";
constexpr const char* kMasks = "masks*";

template <class Op>
constexpr Definition combining_scatter(const char* name) {
  const auto kernel = [](Call& call) {
    const DType dtype = call.in(0).dtype;
    const BinaryKernel combine =
        binary_kernel<Op>(contains(kHalves, dtype) ? DType::kFloat32 : dtype);
    scatter_with(call, &combine);
  };
  return {name,         kScatterOperands, kLookupAttributes, Op::kDTypes,
          scatter_rule, kernel,           kMayOverwrite};
}

constexpr Definition kIndexingFamily[] = {
    {"slice", "x begin:index end:index strides:index", kMasks, kAnyDType, slice_rule, slice_kernel},
    {"update_slice", "x values begin:index end:index strides:index", kMasks, kAnyDType,
     update_slice_rule, update_slice_kernel, kMayOverwrite},
    {"gather", "x indices:index", kLookupAttributes, kAnyDType, gather_rule, gather_kernel},
    // The same along the first axis, but its gradient is sparse.
    {"gather_rows", "x indices:index", kLookupAttributes, kAnyDType, gather_rule, gather_kernel},
    {"scatter_update", kScatterOperands, kLookupAttributes, kAnyDType, scatter_rule,
     [](Call& call) { scatter_with(call, nullptr); }, kMayOverwrite},
    combining_scatter<scalar::Add>("scatter_add"),
    combining_scatter<scalar::Subtract>("scatter_subtract"),
    combining_scatter<scalar::Multiply>("scatter_multiply"),
    combining_scatter<scalar::Maximum>("scatter_max"),
    combining_scatter<scalar::Minimum>("scatter_min"),
};

}  // namespace

Family indexing_family() { return kIndexingFamily; }

}  // namespace tapeflow
