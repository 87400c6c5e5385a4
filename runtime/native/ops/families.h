// Each family of primitives is defined in the file of its name.
#pragma once

#include <span>

#include "ops/primitive.h"

namespace tapeflow {

using Family = std::span<const Definition>;

Family unary_family();
Family binary_family();
Family layout_family();
Family indexing_family();
Family reduction_family();
Family search_family();
Family linalg_family();
Family window_family();
Family source_family();
Family dynamic_family();
Family list_family();
Family fused_family();

}  // namespace tapeflow
