#include "kernels/lookup.h"

#include <algorithm>
#include <cstring>
#include <vector>

#include "core/error.h"
#include "core/thread_pool.h"
#include "kernels/cast.h"
#include "kernels/copy.h"

namespace tapeflow {
namespace {

constexpr int64_t kSkipped = -1;

// Each index is read once, so memory that another thread changes cannot get past the check.
Scratch<int64_t> checked_slots(const Lookup& lookup, const Array& indices) {
  const int64_t total = lookup.batch * lookup.count;
  Scratch<int64_t> slots(total);
  for (int64_t i = 0, next = 0; i < total; ++i) {
    int64_t slot = 0;
    for (int64_t size : lookup.axes) {
      const int64_t index = indices.index_at(next++);
      const bool is_inside = index >= 0 && index < size;
      const bool may_skip = lookup.bad_index == BadIndex::kSkip ||
                            (lookup.bad_index == BadIndex::kSkipNegative && index < 0);
      require(is_inside || may_skip, "index ", index, " at position ", i, " is not in [0, ", size,
              ")");
      slot = is_inside && slot != kSkipped ? slot * size + index : kSkipped;
    }
    slots[i] = slot;
  }
  return slots;
}

// Calls `visit(table_offset, rows_offset)` for rows [first, last); a skipped one has kSkipped.
template <class Visit>
void for_each_row(const Lookup& lookup, const Scratch<int64_t>& slots, int64_t first, int64_t last,
                  const Visit& visit) {
  const int64_t slot_count = product(lookup.axes);
  for (int64_t row = first; row < last;) {
    const int64_t plane = row / lookup.count, start = plane * lookup.count;
    const int64_t* plane_slots = &slots[plane / lookup.outer * lookup.count];
    for (const int64_t end = std::min(last, start + lookup.count); row < end; ++row) {
      const int64_t slot = plane_slots[row - start];
      visit(slot == kSkipped ? kSkipped : (plane * slot_count + slot) * lookup.inner,
            row * lookup.inner);
    }
  }
}

// Takes together the rows that go to one place, as rounding after each would soon lose them all.
void combine_halves(const Lookup& lookup, const Scratch<int64_t>& slots,
                    const BinaryKernel& combine, const Array& rows, const Array& out) {
  const int64_t inner = lookup.inner;
  std::vector<std::pair<int64_t, int64_t>> moves;
  for_each_row(lookup, slots, 0, rows.size / inner, [&](int64_t to, int64_t from) {
    if (to != kSkipped) moves.emplace_back(to, from);
  });
  std::sort(moves.begin(), moves.end());
  const UnaryLoop widen = widening_loop(out.dtype), narrow = narrowing_loop(out.dtype);
  const Scratch<float> total(inner), term(inner);
  for (auto move = moves.begin(); move != moves.end();) {
    const int64_t to = move->first;
    widen(out.at(to), total.get(), inner);
    for (; move != moves.end() && move->first == to; ++move) {
      widen(rows.at(move->second), term.get(), inner);
      combine(total.get(), term.get(), total.get(), inner, Repeat::kNeither);
    }
    narrow(total.get(), out.at(to), inner);
  }
}

}  // namespace

void gather(const Lookup& lookup, const Array& table, const Array& indices, const Array& rows) {
  const Scratch<int64_t> slots = checked_slots(lookup, indices);
  const int64_t inner = lookup.inner;
  visit_width(table.dtype, [&]<class T>(T) {
    const T* source = table.data<T>();
    T* target = rows.data<T>();
    parallel_for(rows.size / inner, grain_for(inner + 8), [&](int64_t first, int64_t last) {
      for_each_row(lookup, slots, first, last, [=](int64_t from, int64_t to) {
        if (from == kSkipped) {
          std::fill_n(target + to, inner, T{});
        } else if (inner == 1) {
          target[to] = source[from];
        } else {
          std::memcpy(target + to, source + from, inner * sizeof(T));
        }
      });
    });
  });
}

void scatter(const Lookup& lookup, const BinaryKernel* combine, const Array& table,
             const Array& indices, const Array& rows, const Array& out) {
  if (rows.size == 0) return copy_bytes(table, out);
  const Scratch<int64_t> slots = checked_slots(lookup, indices);
  copy_bytes(table, out);
  if (combine && contains(kHalves, out.dtype))
    return combine_halves(lookup, slots, *combine, rows, out);
  for_each_row(lookup, slots, 0, rows.size / lookup.inner, [&](int64_t to, int64_t from) {
    if (to == kSkipped) return;
    if (combine) {
      (*combine)(out.at(to), rows.at(from), out.at(to), lookup.inner, Repeat::kNeither);
    } else {
      std::memcpy(out.at(to), rows.at(from), lookup.inner * size_of(out.dtype));
    }
  });
}

}  // namespace tapeflow
