// A convolution is linear in its images and in its filters; these are it and its two transposes.
// Filters are [window..., channels / groups, features].
#pragma once

#include "core/array.h"
#include "kernels/kernel_table.h"
#include "kernels/window.h"

namespace tapeflow {

void convolve(const Window& window, const Array& images, const Array& filters,
              const Array& features, const Epilogue& epilogue = {});
// Whether `convolve` writes each feature just once, so that an operand of its epilogue may lie
// there.
bool stores_features_once(const Window& window, const Array& images, const Array& filters);
void convolve_to_images(const Window& window, const Array& images, const Array& filters,
                        const Array& features);
void convolve_to_filters(const Window& window, const Array& images, const Array& filters,
                         const Array& features);

}  // namespace tapeflow
