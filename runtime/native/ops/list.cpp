// Primitives on lists, which are behind TensorArray and the gradients of loops. An empty place
// reads as zeros, so the empty list is the gradient that is zero everywhere.
//
// A `shape` operand says what is known of a result: -1 for an unknown size, or a scalar in place of
// the vector for an unknown rank. These rules read the lists, so tracing has rules of its own.
#include "core/list.h"

#include "core/strings.h"
#include "ops/families.h"

namespace tapeflow {
namespace {

const List& list_in(const Call& call, int i = 0) { return List::in(call.known(i)); }

int64_t scalar_in(const Call& call, int i) {
  require(call.in(i).rank() == 0, "expected a scalar, not shape ", call.in(i).shape);
  return call.known(i).index_at(0);
}

void gives_list(Call& call) { call.declare(DType::kList, {}); }

void require_place(const List& list, int64_t index) {
  require(index >= 0 && index < list.length(), "index ", index, " is out of range for size ",
          list.length());
}

void require_item(const Array& item, DType dtype, const Dims& shape) {
  require(item.dtype == dtype && fits(item.shape, shape), "an element of ", item.dtype, item.shape,
          " does not fit ", dtype, shape);
}

void declare_whole(Call& call, DType dtype, const Dims& shape, bool knows_rank) {
  require(knows_rank && std::find(shape.begin(), shape.end(), -1) == shape.end(),
          "an element that was never written has no known shape; pass element_shape");
  call.declare(dtype, shape);
}

void fill_with_zeros(const Array& x, int64_t offset, int64_t count) {
  std::fill_n(x.at(offset), count * size_of(x.dtype), 0);
}

void list_set_kernel(Call& call) {
  List list = list_in(call);
  if (!call.attributes[0]) require_place(list, scalar_in(call, 1));
  list.set(scalar_in(call, 1), &call.in(2));
  call.out() = std::move(list).wrapped();
}

void list_erase_kernel(Call& call) {
  List list = list_in(call);
  if (list.at(scalar_in(call, 1))) list.set(scalar_in(call, 1), nullptr);
  call.out() = std::move(list).wrapped();
}

void list_resize_kernel(Call& call) {
  List list = list_in(call);
  list.resize(scalar_in(call, 1));
  call.out() = std::move(list).wrapped();
}

void list_get_rule(Call& call) {
  const DType dtype = call.dtype_attribute(0, kAnyDType | kLists);
  const bool knows_rank = call.in(2).rank() > 0;
  if (call.attributes[1]) require_place(list_in(call), scalar_in(call, 1));
  const Array* item = list_in(call).at(scalar_in(call, 1));
  if (!item && dtype == DType::kList) return gives_list(call);
  if (!item) return declare_whole(call, dtype, call.integers(2), knows_rank);
  require_item(*item, dtype, knows_rank ? call.integers(2) : item->shape);
  call.declare(dtype, item->shape);
}

void list_get_kernel(Call& call) {
  Array& result = call.out();
  if (const Array* item = list_in(call).at(scalar_in(call, 1))) {
    result = *item;
  } else if (result.dtype == DType::kList) {
    result = List().wrapped();
  } else {
    result.allocate();
    fill_with_zeros(result, 0, result.size);
  }
}

void list_stack_rule(Call& call) {
  const List& list = list_in(call);
  const DType dtype = call.dtype_attribute(0, kAnyDType);
  const Dims given = call.integers(1);
  require(!given.empty(), "a stack has at least one dimension");
  bool knows_rank = call.in(1).rank() > 0;
  Dims shape = {given[0] < 0 ? list.length() : given[0]}, element = given.from(1);
  for (int64_t i = 0; i < std::min(shape[0], list.length()); ++i) {
    if (const Array* item = list.at(i)) {
      require_item(*item, dtype, std::exchange(knows_rank, true) ? element : item->shape);
      element = item->shape;
    }
  }
  if (shape[0] == 0) std::replace(element.begin(), element.end(), -1, 0);
  shape.append(element);
  declare_whole(call, dtype, shape, knows_rank || shape[0] == 0);
}

void list_stack_kernel(Call& call) {
  const Array& whole = call.out();
  const int64_t each = whole.size / whole.dim(0);
  for (int64_t i = 0; i < whole.dim(0); ++i) {
    const Array* item = list_in(call).at(i);
    item ? void(std::memcpy(whole.at(i * each), item->at(0), item->bytes()))
         : fill_with_zeros(whole, i * each, each);
  }
}

void list_unstack_rule(Call& call) {
  require(call.in(0).rank() > 0, "a scalar cannot be unstacked");
  gives_list(call);
}

void list_unstack_kernel(Call& call) {
  const Array& whole = call.in(0);
  List list(whole.dim(0));
  for (int64_t i = 0; i < whole.dim(0); ++i) {
    Array row = Array::uninitialized(whole.dtype, whole.shape.from(1));
    std::memcpy(row.at(0), whole.at(i * row.size), row.bytes());
    hold_texts(row);
    list.set(i, &row);
  }
  call.out() = std::move(list).wrapped();
}

// Gives the joined items, and the length of each. With `lengths` that are not a scalar, it joins
// that many places, and an empty one stands for so many rows of zeros.
void list_concat_rule(Call& call) {
  const List& list = list_in(call);
  const DType dtype = call.dtype_attribute(0, kAnyDType);
  const bool has_lengths = call.in(2).rank() > 0;
  const Dims lengths = call.integers(2);
  bool knows_rank = call.in(1).rank() > 0;
  Dims shape = call.integers(1);
  require(!shape.empty(), "scalars cannot be concatenated");
  const int64_t count = has_lengths ? lengths.size() : list.length();
  int64_t total = 0;
  for (int64_t i = 0; i < count; ++i) {
    const Array* item = list.at(i);
    require(item ? item->rank() > 0 : has_lengths && lengths[i] >= 0, "element ", i,
            " is a scalar, or was never written");
    if (item) {
      shape[0] = has_lengths ? lengths[i] : -1;
      require_item(*item, dtype, std::exchange(knows_rank, true) ? shape : item->shape);
      shape = item->shape;
    }
    total += std::min(item ? item->dim(0) : lengths[i], kMaxElements + 1);
    total = std::min(total, kMaxElements + 1);
  }
  shape[0] = total;
  declare_whole(call, dtype, shape, knows_rank || count == 0);
  call.declare(DType::kInt64, {count});
}

void list_concat_kernel(Call& call) {
  const Array &whole = call.out(0), &lengths = call.out(1);
  const int64_t row = product(whole.shape, 1, whole.rank());
  for (int64_t i = 0, offset = 0; i < lengths.size; ++i) {
    const Array* item = list_in(call).at(i);
    const int64_t length = item ? item->dim(0) : call.in(2).index_at(i);
    require(length >= 0 && length <= whole.dim(0) - offset, "the lengths have changed");
    item ? void(std::memcpy(whole.at(offset * row), item->at(0), item->bytes()))
         : fill_with_zeros(whole, offset * row, length * row);
    lengths.set_index(i, length);
    offset += length;
  }
}

const Primitive &split_primitive = primitive_named("split"),
                &add_primitive = primitive_named("add");

void list_split_kernel(Call& call) {
  List list;
  if (call.in(1).size > 0) {
    const Dims first_axis = {0};
    Call pieces(call.inputs, first_axis);
    split_primitive.infer(pieces);
    split_primitive.compute(pieces);
    for (int i = 0; i < pieces.output_count(); ++i) list.set(i, &pieces.out(i));
  }
  call.out() = std::move(list).wrapped();
}

Array sum_of_items(const Array& a, const Array& b) {
  if (a.dtype != DType::kList || b.dtype != DType::kList) return add_primitive.run({&a, &b}, {});
  return List::merged(List::in(a), List::in(b), sum_of_items).wrapped();
}

constexpr Definition kListFamily[] = {
    {"list_new", "size:index", "", 0, gives_list,
     [](Call& call) { call.out() = List(scalar_in(call, 0)).wrapped(); }, kOwnsResults},
    {"list_size", "items:list", "", 0, [](Call& call) { call.declare(DType::kInt32, {}); },
     [](Call& call) { call.out().set_index(0, list_in(call).length()); }},
    {"list_set", "items:list index:index item:any", "grows", 0, gives_list, list_set_kernel,
     kOwnsResults},
    {"list_erase", "items:list index:index", "", 0, gives_list, list_erase_kernel, kOwnsResults},
    {"list_resize", "items:list size:index", "", 0, gives_list, list_resize_kernel, kOwnsResults},
    {"list_get", "items:list index:index shape:index", "dtype checks_range", 0, list_get_rule,
     list_get_kernel, kOwnsResults},
    {"list_stack", "items:list shape:index", "dtype", 0, list_stack_rule, list_stack_kernel},
    {"list_unstack", "x", "", kAnyDType, list_unstack_rule, list_unstack_kernel, kOwnsResults},
    {"list_concat", "items:list shape:index lengths:index", "dtype", 0, list_concat_rule,
     list_concat_kernel},
    {"list_split", "x lengths:index", "", kAnyDType, gives_list, list_split_kernel, kOwnsResults},
    {"list_add", "items:list others:list", "", 0, gives_list,
     [](Call& call) { call.out() = sum_of_items(call.in(0), call.in(1)); }, kOwnsResults},
};

}  // namespace

Family list_family() { return kListFamily; }

}  // namespace tapeflow
