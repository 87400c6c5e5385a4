// Pooling, and its transposes. Padding takes no part in a maximum or a mean.
#pragma once

#include "core/array.h"
#include "kernels/window.h"

namespace tapeflow {

void max_pool(const Window& window, const Array& images, const Array& pooled);
// The first maximum of each window gets all of that window's gradient.
void max_unpool(const Window& window, const Array& images, const Array& upstream,
                const Array& gradient);
// The flat index into the images of the first maximum of each window and channel; -1 for a window
// that lies wholly on padding.
void max_pool_positions(const Window& window, const Array& images, const Array& positions);

void average_pool(const Window& window, const Array& images, const Array& pooled);
// Shares each pooled value equally among the pixels of its window.
void average_unpool(const Window& window, const Array& pooled, const Array& images);

}  // namespace tapeflow
