// What fused_matmul and fused_convolve share. Each operand after the first two is combined with the
// product in turn, by the EpilogueAction that one of the first attributes names. The result has the
// same bits as the separate ops give.
#pragma once

#include "ops/primitive.h"

namespace tapeflow {

inline constexpr int kMostEpilogueSteps = 8;

// The attributes after the actions, which are those of the plain product.
Dims product_attributes(const Call& call);
void check_epilogue(const Call& call, const Array& result);

class FusedEpilogue {
 public:
  FusedEpilogue(const Call& call, const Array& result);
  Epilogue get() const { return {steps_, steps_ + count_, 0, 0}; }

 private:
  EpilogueStep steps_[kMostEpilogueSteps];
  int count_ = 0;
  std::vector<Array> expanded_;
};

}  // namespace tapeflow
