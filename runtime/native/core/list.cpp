#include "core/list.h"

#include "core/error.h"

namespace tapeflow {
namespace {

constexpr int kBitsPerLevel = 3, kFanOut = 1 << kBitsPerLevel;
constexpr int64_t kLongestList = INT32_MAX;
// Lists are freed by recursion. Each nested loop and each order of its gradient adds one level.
constexpr int kDeepestList = 200;

int digit(int64_t index, int height) {
  return static_cast<int>(index >> (kBitsPerLevel * (height - 1))) & (kFanOut - 1);
}

}  // namespace

struct List::Branch {
  static const Branch& at(const Link& link) { return *static_cast<const Branch*>(link.get()); }
  Link children[kFanOut];
};

List::List(int64_t length) : length_(length) {
  require(length >= 0 && length <= kLongestList, "a list cannot have size ", length);
}

Array List::wrapped() && {
  auto owned = std::make_unique<List>(std::move(*this));
  Array holder(DType::kList, {});
  holder.buffer =
      Buffer::borrow(owned.get(), owned.get(), [](void* list) { delete static_cast<List*>(list); });
  owned.release();
  return holder;
}

const Array* List::at(int64_t index) const {
  if (index < 0 || index >> (kBitsPerLevel * height_)) return nullptr;
  const Link* link = &root_;
  for (int height = height_; height > 0 && *link; --height)
    link = &Branch::at(*link).children[digit(index, height)];
  return static_cast<const Array*>(link->get());
}

void List::raise_to(int height) {
  for (; height_ < height; ++height_) {
    if (root_) root_ = std::make_shared<Branch>(Branch{{root_}});
  }
}

List::Link List::with_item(const Link& link, int height, int64_t index, const Array* item) {
  if (height == 0) return item ? std::make_shared<Array>(*item) : nullptr;
  // A branch that no other version can see is changed in place, which spares building a long list
  // a copy at each level.
  auto branch = !link ? std::make_shared<Branch>()
                : link.use_count() > 1
                    ? std::make_shared<Branch>(Branch::at(link))
                    : std::const_pointer_cast<Branch>(std::static_pointer_cast<const Branch>(link));
  Link& child = branch->children[digit(index, height)];
  child = with_item(child, height - 1, index, item);
  return branch;
}

void List::set(int64_t index, const Array* item) {
  require(index >= 0 && index < kLongestList, "index ", index, " is out of range for a list");
  if (item && item->dtype == DType::kList) {
    nesting_ = std::max(nesting_, in(*item).nesting_ + 1);
    require(nesting_ <= kDeepestList, "lists may be nested at most ", kDeepestList, " deep");
  }
  while (index >> (kBitsPerLevel * height_)) raise_to(height_ + 1);
  root_ = with_item(root_, height_, index, item);
  length_ = std::max(length_, index + 1);
}

void List::resize(int64_t length) {
  require(length >= 0 && length <= kLongestList, "a list cannot have size ", length);
  for (int64_t index = length; index < length_; ++index) {
    if (at(index)) set(index, nullptr);
  }
  length_ = length;
}

List::Link List::merged(const Link& a, const Link& b, int height, Combine combine) {
  if (!a || !b) return a ? a : b;
  if (height == 0) {
    return std::make_shared<Array>(
        combine(*static_cast<const Array*>(a.get()), *static_cast<const Array*>(b.get())));
  }
  auto branch = std::make_shared<Branch>();
  for (int i = 0; i < kFanOut; ++i) {
    branch->children[i] =
        merged(Branch::at(a).children[i], Branch::at(b).children[i], height - 1, combine);
  }
  return branch;
}

List List::merged(List a, List b, Combine combine) {
  a.raise_to(b.height_);
  b.raise_to(a.height_);
  a.root_ = merged(a.root_, b.root_, a.height_, combine);
  a.length_ = std::max(a.length_, b.length_);
  a.nesting_ = std::max(a.nesting_, b.nesting_);
  return a;
}

}  // namespace tapeflow
