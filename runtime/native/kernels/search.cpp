#include "kernels/search.h"

#include <algorithm>
#include <bit>
#include <cmath>

#include "core/thread_pool.h"
#include "kernels/cast.h"

namespace tapeflow {
namespace {

// Values are mapped to integers of the same order, so that the algorithms are compiled only once.
using Key = uint64_t;
constexpr Key kTopBit = Key{1} << 63, kNanKey = ~Key{0};

template <class T>
Key key_of(T value) {
  if constexpr (std::is_floating_point_v<T>) {
    if (std::isnan(value)) return kNanKey;
    const Key bits = std::bit_cast<Key>(static_cast<double>(value) + 0.0);
    return bits & kTopBit ? ~bits : bits | kTopBit;
  } else {
    return static_cast<Key>(value) ^ (std::is_signed_v<T> ? kTopBit : 0);
  }
}

Scratch<Key> keys_of(const Array& x) {
  if (contains(kHalves, x.dtype)) return keys_of(cast(x, DType::kFloat32));
  Scratch<Key> keys(x.size);
  visit<kReals>(x.dtype, [&]<class T>(T) {
    std::transform(x.data<T>(), x.data<T>() + x.size, keys.get(), key_of<T>);
  });
  return keys;
}

struct Entry {
  bool operator<(const Entry& other) const {
    return key != other.key ? key < other.key : index < other.index;
  }
  Key key;
  int64_t index;
};

void sort_first(int64_t wanted, const Key* keys, int64_t length, bool descending, Entry* entries) {
  for (int64_t i = 0; i < length; ++i) entries[i] = {descending ? ~keys[i] : keys[i], i};
  if (wanted < length / 8) {
    std::partial_sort(entries, entries + wanted, entries + length);
  } else {
    std::sort(entries, entries + length);
  }
}

// The first position in [0, length) where `is_before` fails, for a row where it holds at the start.
// Unlike std::partition_point, it is defined on rows that the user did not sort.
template <class IsBefore>
int64_t bisect(int64_t length, const IsBefore& is_before) {
  int64_t low = 0;
  while (length > 0) {
    const int64_t half = length / 2;
    const bool goes_up = is_before(low + half);
    low += goes_up ? half + 1 : 0;
    length = goes_up ? length - half - 1 : half;
  }
  return low;
}

}  // namespace

void argsort(const Array& x, bool descending, const Array& out) {
  const Scratch<Key> keys = keys_of(x);
  const int64_t length = x.dim(-1), wanted = out.dim(-1);
  parallel_for(x.size / length, grain_for(length * 64), [&](int64_t first, int64_t last) {
    const Scratch<Entry> entries(length);
    for (int64_t row = first; row < last; ++row) {
      sort_first(wanted, &keys[row * length], length, descending, entries.get());
      for (int64_t i = 0; i < wanted; ++i) out.set_index(row * wanted + i, entries[i].index);
    }
  });
}

void search_sorted(const Array& sorted, const Array& values, bool after_equals, const Array& out) {
  const int64_t length = sorted.dim(-1), per_row = values.dim(-1);
  const Scratch<Key> wanted = keys_of(values);
  // Keys of the sorted rows are made as they are needed: a search reads few of them.
  const Array rows = contains(kHalves, sorted.dtype) ? cast(sorted, DType::kFloat32) : sorted;
  Key (*key_at)(const Array&, int64_t) = nullptr;
  visit<kReals>(rows.dtype, [&]<class T>(T) {
    key_at = [](const Array& x, int64_t i) { return key_of(x.data<T>()[i]); };
  });
  parallel_for(values.size, grain_for(128), [&](int64_t first, int64_t last) {
    for (int64_t i = first; i < last; ++i) {
      const int64_t start = i / per_row * length;
      out.set_index(i, bisect(length, [&](int64_t j) {
                      const Key key = key_at(rows, start + j);
                      return after_equals ? key <= wanted[i] : key < wanted[i];
                    }));
    }
  });
}

Array unique(const Array& x, const Array& groups) {
  const Scratch<Entry> entries(x.size);
  sort_first(x.size, keys_of(x).get(), x.size, false, entries.get());
  const Scratch<int64_t> leader(x.size);
  int64_t count = 0;
  for (int64_t i = 0; i < x.size; ++i) {
    const Entry& entry = entries[i];
    const bool is_new =
        i == 0 || entry.key != entries[i - 1].key || (is_floating(x.dtype) && entry.key == kNanKey);
    leader[entry.index] = is_new ? entry.index : leader[entries[i - 1].index];
    count += is_new;
  }
  const Array firsts = Array::uninitialized(DType::kInt64, {count});
  for (int64_t i = 0, next = 0; i < x.size; ++i) {
    if (leader[i] == i) firsts.set_index(next, i);
    groups.set_index(i, leader[i] == i ? next++ : groups.index_at(leader[i]));
  }
  return firsts;
}

Array true_coordinates(const Array& flags) {
  const uint8_t* data = flags.data<uint8_t>();
  const int64_t count = flags.size - std::count(data, data + flags.size, 0);
  const Array out = Array::uninitialized(DType::kInt64, {count, flags.rank()});
  Dims index = Dims::filled(flags.rank(), 0);
  int64_t* next = out.data<int64_t>();
  for (int64_t i = 0, found = 0; i < flags.size && found < count; ++i) {
    if (data[i]) {
      next = std::copy(index.begin(), index.end(), next);
      ++found;
    }
    for (int axis = flags.rank() - 1; axis >= 0 && ++index[axis] == flags.shape[axis]; --axis)
      index[axis] = 0;
  }
  return out;
}

}  // namespace tapeflow
