// Convolutions with one channel in each group, whose matrix products would be slivers. The
// arguments are those of kernels/convolution.h, and none is empty.
#pragma once

#include "core/array.h"
#include "kernels/kernel_table.h"
#include "kernels/window.h"

namespace tapeflow::depthwise {

void to_features(const Window& window, const Array& images, const Array& filters,
                 const Array& features, const Epilogue& epilogue);
void to_images(const Window& window, const Array& images, const Array& filters,
               const Array& features);
void to_filters(const Window& window, const Array& images, const Array& filters,
                const Array& features);

}  // namespace tapeflow::depthwise
