// Random numbers from Philox 4x32-10, a counter-based generator: any part of the stream can be made
// on its own, so results do not depend on the threads. Bits become numbers as in TensorFlow, which
// gives the same values from the same state.
#pragma once

#include "core/array.h"

namespace tapeflow {

struct PhiloxState {
  uint64_t counter_low, counter_high, key;
};

// Floats in [0, 1), or 32- and 64-bit integers over their whole range.
void fill_uniform(const PhiloxState& state, const Array& out);
// A truncated draw is repeated until it is within two standard deviations.
void fill_normal(const PhiloxState& state, bool truncated, const Array& out);

}  // namespace tapeflow
