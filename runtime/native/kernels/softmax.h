// Softmax along the last axis, and the loss that is built on it. None takes a half dtype.
#pragma once

#include "core/array.h"

namespace tapeflow {

void softmax(bool logarithmic, const Array& x, const Array& out);

// -log_softmax(logits) at the label of each row.
void sparse_cross_entropy(const Array& logits, const Array& labels, const Array& losses);
// (softmax(logits) - one_hot(labels)), with each row scaled by its element of `upstream`.
void sparse_cross_entropy_gradient(const Array& upstream, const Array& logits, const Array& labels,
                                   const Array& gradient);

}  // namespace tapeflow
