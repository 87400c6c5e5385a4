#pragma once

#include "core/array.h"
#include "kernels/kernel_table.h"
#include "kernels/window.h"

namespace tapeflow {

// A 3 x 3 convolution in fewer multiplications. False if the sizes do not suit it, or if an output
// is not finite: then only the plain sums tell an infinity from a NaN.
bool convolve_by_winograd(const Window& window, const Array& images, const Array& filters,
                          const Array& features, const Epilogue& epilogue);

}  // namespace tapeflow
