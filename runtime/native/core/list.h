#pragma once

#include <memory>

#include "core/array.h"

namespace tapeflow {

// An immutable list of arrays, in which places may be empty. It is a trie whose versions share
// their branches, so a loop that writes each place, or sums gradients for each, takes linear time.
class List {
 public:
  explicit List(int64_t length = 0);

  // To and from a scalar of DType::kList.
  static const List& in(const Array& holder) { return *holder.data<List>(); }
  Array wrapped() &&;

  int64_t length() const { return length_; }
  // Null for an empty place, or one out of range.
  const Array* at(int64_t index) const;
  // Grows to hold `index`. A null item empties the place.
  void set(int64_t index, const Array* item);
  // Drops places at the end, or adds empty ones.
  void resize(int64_t length);

  using Combine = Array (*)(const Array&, const Array&);
  // Has the items of both, with `combine` of the two where both have one.
  static List merged(List a, List b, Combine combine);

 private:
  struct Branch;
  using Link = std::shared_ptr<const void>;  // To an Array at height 0, else to a Branch.

  void raise_to(int height);
  static Link with_item(const Link& link, int height, int64_t index, const Array* item);
  static Link merged(const Link& a, const Link& b, int height, Combine combine);

  Link root_;
  int height_ = 0, nesting_ = 0;
  int64_t length_;
};

}  // namespace tapeflow
