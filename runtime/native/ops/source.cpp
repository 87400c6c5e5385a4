// Primitives that make a tensor from a few numbers.
#include "kernels/arithmetic.h"
#include "kernels/random.h"
#include "ops/families.h"

namespace tapeflow {
namespace {

constexpr DTypeSet kRangeDTypes = kIndices | kWideFloats;

template <class T>
int64_t range_length(T start, T limit, T delta) {
  require(delta != 0, "delta must not be zero");
  require(delta > 0 ? start <= limit : start >= limit,
          "limit must lie in the direction of delta from start");
  if constexpr (std::is_floating_point_v<T>) {
    const T length = std::ceil(std::abs((limit - start) / delta));
    require(length <= static_cast<T>(kMaxElements), "the range has too many elements");
    return static_cast<int64_t>(length);
  } else {
    const auto distance = [](T from, T to) {
      return static_cast<uint64_t>(std::max(from, to)) - static_cast<uint64_t>(std::min(from, to));
    };
    const uint64_t span = distance(start, limit), step = distance(0, delta);
    return static_cast<int64_t>(
        std::min<uint64_t>(span / step + (span % step != 0), kMaxElements + 1));
  }
}

void range_rule(Call& call) {
  for (const Array* input : call.inputs)
    require(input->rank() == 0, "start, limit and delta must be scalars");
  visit<kRangeDTypes>(call.in(0).dtype, [&]<class T>(T) {
    call.declare(call.in(0).dtype, {range_length(*call.known(0).data<T>(), *call.known(1).data<T>(),
                                                 *call.known(2).data<T>())});
  });
}

void range_kernel(Call& call) {
  const Array& out = call.out();
  visit<kRangeDTypes>(out.dtype, [&]<class T>(T) {
    const T start = *call.in(0).data<T>(), delta = *call.in(2).data<T>();
    T* values = out.data<T>();
    for (int64_t i = 0, count = out.size; i < count; ++i) {
      values[i] = scalar::Add::apply(start, scalar::Multiply::apply(static_cast<T>(i), delta));
    }
  });
}

template <DTypeSet Results>
void random_rule(Call& call) {
  require(call.in(0).shape == Dims{3}, "a generator's state has three numbers");
  call.declare(call.dtype_attribute(0, Results), call.integers(1));
}

PhiloxState state_of(const Call& call) {
  const uint64_t* words = call.in(0).data<uint64_t>();
  return {words[0], words[1], words[2]};
}

constexpr DTypeSet kState = set_of(DType::kInt64, DType::kUint64);
constexpr DTypeSet kUniformDTypes = kFloats | kIndices | set_of(DType::kUint32, DType::kUint64);

constexpr Definition kSourceFamily[] = {
    {"range", "start limit delta", "", kRangeDTypes, range_rule, range_kernel},
    {"random_uniform", "state shape:index", "dtype", kState, random_rule<kUniformDTypes>,
     [](Call& call) { fill_uniform(state_of(call), call.out()); }},
    {"random_normal", "state shape:index", "dtype truncated", kState, random_rule<kFloats>,
     [](Call& call) { fill_normal(state_of(call), call.attributes[1], call.out()); },
     kWidensHalves},
};

}  // namespace

Family source_family() { return kSourceFamily; }

}  // namespace tapeflow
