// The choice among the instruction sets that the kernels were compiled for.
#pragma once

#include <string>
#include <vector>

#include "core/dtype.h"
#include "kernels/kernel_table.h"

namespace tapeflow {

// The names of the instruction sets that this CPU runs, narrowest first.
std::vector<std::string> supported_isas();
// Chooses the widest one that is no wider than `cap`. An empty cap allows any.
void select_isa(const std::string& cap);
const char* selected_isa();

const KernelTable& kernels();

inline const FloatKernels& float_kernels(DType dtype) {
  return dtype == DType::kFloat32 ? kernels().float32 : kernels().float64;
}

}  // namespace tapeflow
