#include "kernels/search.h"

#include "ops/families.h"

namespace tapeflow {
namespace {

constexpr int64_t kWholeAxis = -1;

void argsort_rule(Call& call) {
  Dims shape = call.in(0).shape;
  require(!shape.empty(), "the input must have at least one dimension");
  const int64_t count = call.attributes[0] == kWholeAxis ? shape.back() : call.attributes[0];
  require(count >= 0 && count <= shape.back(), "k is ", count, ", but must be in [0, ",
          shape.back(), "]");
  shape.back() = count;
  call.declare(DType::kInt64, shape);
}

void argsort_kernel(Call& call) { argsort(call.in(0), call.attributes[1], call.out()); }

void search_sorted_rule(Call& call) {
  const Dims &sorted = call.in(0).shape, &values = call.in(1).shape;
  require(!sorted.empty() && !values.empty(), "both inputs must have at least one dimension");
  require(product(sorted, 0, sorted.size() - 1) == product(values, 0, values.size() - 1), "shapes ",
          sorted, " and ", values, " differ before the last dimension");
  call.declare(DType::kInt64, values);
}

void search_sorted_kernel(Call& call) {
  search_sorted(call.in(0), call.in(1), call.attributes[0], call.out());
}

// The next two declare no rows where the data decides their number.
void unique_rule(Call& call) {
  require(call.in(0).rank() == 1, "the input must be a vector");
  call.declare(DType::kInt64, {0});
  call.declare(DType::kInt64, call.in(0).shape);
}

void unique_kernel(Call& call) {
  call.out(1).allocate();
  call.out(0) = unique(call.in(0), call.out(1));
}

void where_rule(Call& call) { call.declare(DType::kInt64, {0, call.in(0).rank()}); }

void where_kernel(Call& call) { call.out() = true_coordinates(call.in(0)); }

constexpr Definition kSearchFamily[] = {
    {"argsort", "x", "count descending", kNumbers, argsort_rule, argsort_kernel},
    {"search_sorted", "sorted values", "after_equals", kNumbers, search_sorted_rule,
     search_sorted_kernel},
    {"unique", "x", "", kReals, unique_rule, unique_kernel, kOwnsResults},
    {"where", "condition", "", kBools, where_rule, where_kernel, kOwnsResults},
};

}  // namespace

Family search_family() { return kSearchFamily; }

}  // namespace tapeflow
