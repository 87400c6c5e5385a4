// The interpreter of fused elementwise programs. It takes a tile of eight vectors through all the
// instructions, so that a step hands its value to the next in registers.
#pragma once

#include "kernels/fused_steps.h"
#include "kernels/simd/math.h"

namespace tapeflow {
namespace {

constexpr int kFusedVectors = 8;

// Folds over the places of the vectors, as Clang unrolls no loop beside a computed goto.
template <class T, int... I>
struct FusedTile {
  static_assert(sizeof...(I) == kFusedVectors);
  static constexpr int L = kLanes<T>;

  TAPEFLOW_INLINE void read(const T* source) { ((vectors[I] = load(source + I * L)), ...); }
  TAPEFLOW_INLINE void write(T* target) const { (store(target + I * L, vectors[I]), ...); }
  template <auto Function>
  TAPEFLOW_INLINE void apply() {
    ((vectors[I] = Function(vectors[I])), ...);
  }
  template <auto Function>
  TAPEFLOW_INLINE void apply(const T* y) {
    ((vectors[I] = Function(vectors[I], load(y + I * L))), ...);
  }
  template <auto Function>
  TAPEFLOW_INLINE void apply_scalar(const T* y) {
    const Vector<T> same = splat(*y);
    ((vectors[I] = Function(vectors[I], same)), ...);
  }
  template <auto Function>
  TAPEFLOW_INLINE void apply_product(const T* y, const T* z) {
    ((vectors[I] = Function(vectors[I], load(y + I * L) * load(z + I * L))), ...);
  }
  TAPEFLOW_INLINE void select(const T* x, const T* y) {
    ((vectors[I] = (Ints<T>)vectors[I] < 0 ? load(x + I * L) : load(y + I * L)), ...);
  }

  Vector<T> vectors[kFusedVectors];
};

template <class T>
TAPEFLOW_INLINE Vector<T> subtract_from(Vector<T> x, Vector<T> y) {
  return y - x;
}
template <class T>
TAPEFLOW_INLINE Vector<T> equal_mask(Vector<T> x, Vector<T> y) {
  return (Vector<T>)(x == y);
}
template <class T>
TAPEFLOW_INLINE Vector<T> not_equal_mask(Vector<T> x, Vector<T> y) {
  return (Vector<T>)(x != y);
}
template <class T>
TAPEFLOW_INLINE Vector<T> less_mask(Vector<T> x, Vector<T> y) {
  return (Vector<T>)(x < y);
}
template <class T>
TAPEFLOW_INLINE Vector<T> less_equal_mask(Vector<T> x, Vector<T> y) {
  return (Vector<T>)(x <= y);
}

// These two are left to the auto-vectorizer, which knows how to widen and narrow masks.
template <class T>
[[gnu::noinline]] void bools_to_masks(const uint8_t* __restrict bools, T* __restrict masks) {
  for (int i = 0; i < kFusedVectors * kLanes<T>; ++i) {
    const auto mask = static_cast<decltype(+Ints<T>{}[0])>(bools[i] ? -1 : 0);
    __builtin_memcpy(masks + i, &mask, sizeof mask);
  }
}
template <class T>
[[gnu::noinline]] void masks_to_bools(const T* __restrict masks, uint8_t* __restrict bools) {
  for (int i = 0; i < kFusedVectors * kLanes<T>; ++i) bools[i] = masks[i] != 0;  // True is a NaN.
}

// Each action ends in a jump of its own to the next, which takes a third less time than a switch.
template <class T>
void fused_loop(const FusedInstruction* program, int64_t count) {
  static void* const kLabels[] = {
      &&end,
      &&load,
      &&store,
      &&load_bools,
      &&store_bools,
      &&add,
      &&add_scalar,
      &&add_product,
      &&subtract,
      &&subtract_from,
      &&subtract_product,
      &&multiply,
      &&multiply_scalar,
      &&divide,
      &&maximum,
      &&minimum,
      &&relu_gradient,
      &&tanh_gradient,
      &&sigmoid_gradient,
      &&equal,
      &&not_equal,
      &&less,
      &&less_equal,
      &&select,
      &&negative,
      &&abs,
      &&square,
      &&relu,
  };
  static_assert(sizeof kLabels / sizeof *kLabels == static_cast<int>(FusedAction::kRelu) + 1);
  constexpr int64_t kLength = kFusedVectors * kLanes<T>;
  alignas(kVectorBytes) T spilled[kLength];
  FusedTile<T, 0, 1, 2, 3, 4, 5, 6, 7> tile = {};
  const FusedInstruction* step = program;
  int64_t offset = 0;
  const auto bytes = [&](int i) {
    char* address = step->places[i].data + offset * step->places[i].width;
    __asm__("" : "+r"(address));  // Loads with an index register would be slower.
    return reinterpret_cast<uint8_t*>(address);
  };
  const auto at = [&](int i) { return reinterpret_cast<T*>(bytes(i)); };

#define TAPEFLOW_ACTION(label, ...) \
  label:                            \
  __VA_ARGS__;                      \
  goto* kLabels[static_cast<int>((++step)->action)];

  goto* kLabels[static_cast<int>(step->action)];
  // clang-format off
  TAPEFLOW_ACTION(load, tile.read(at(0)))
  TAPEFLOW_ACTION(store, tile.write(at(0)))
  TAPEFLOW_ACTION(load_bools, bools_to_masks(bytes(0), spilled); tile.read(spilled))
  TAPEFLOW_ACTION(store_bools,
    tile.write(spilled);
    masks_to_bools(spilled, bytes(0));
    tile.read(spilled))
  TAPEFLOW_ACTION(add, tile.template apply<add<T>>(at(0)))
  TAPEFLOW_ACTION(add_scalar, tile.template apply_scalar<add<T>>(at(0)))
  TAPEFLOW_ACTION(add_product, tile.template apply_product<add<T>>(at(0), at(1)))
  TAPEFLOW_ACTION(subtract, tile.template apply<subtract<T>>(at(0)))
  TAPEFLOW_ACTION(subtract_from, tile.template apply<subtract_from<T>>(at(0)))
  TAPEFLOW_ACTION(subtract_product, tile.template apply_product<subtract<T>>(at(0), at(1)))
  TAPEFLOW_ACTION(multiply, tile.template apply<multiply<T>>(at(0)))
  TAPEFLOW_ACTION(multiply_scalar, tile.template apply_scalar<multiply<T>>(at(0)))
  TAPEFLOW_ACTION(divide, tile.template apply<divide<T>>(at(0)))
  TAPEFLOW_ACTION(maximum, tile.template apply<maximum<T>>(at(0)))
  TAPEFLOW_ACTION(minimum, tile.template apply<minimum<T>>(at(0)))
  TAPEFLOW_ACTION(relu_gradient, tile.template apply<relu_gradient<T>>(at(0)))
  TAPEFLOW_ACTION(tanh_gradient, tile.template apply<tanh_gradient<T>>(at(0)))
  TAPEFLOW_ACTION(sigmoid_gradient, tile.template apply<sigmoid_gradient<T>>(at(0)))
  TAPEFLOW_ACTION(equal, tile.template apply<equal_mask<T>>(at(0)))
  TAPEFLOW_ACTION(not_equal, tile.template apply<not_equal_mask<T>>(at(0)))
  TAPEFLOW_ACTION(less, tile.template apply<less_mask<T>>(at(0)))
  TAPEFLOW_ACTION(less_equal, tile.template apply<less_equal_mask<T>>(at(0)))
  TAPEFLOW_ACTION(select, tile.select(at(0), at(1)))
  TAPEFLOW_ACTION(negative, tile.template apply<negative<T>>())
  TAPEFLOW_ACTION(abs, tile.template apply<magnitude<T>>())
  TAPEFLOW_ACTION(square, tile.template apply<square<T>>())
  TAPEFLOW_ACTION(relu, tile.template apply<relu<T>>())
  // clang-format on
#undef TAPEFLOW_ACTION
end:
  if ((offset += kLength) >= count) return;
  step = program;
  goto* kLabels[static_cast<int>(step->action)];
}

}  // namespace
}  // namespace tapeflow
