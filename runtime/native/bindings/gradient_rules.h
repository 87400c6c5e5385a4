// The gradients of primitives are Python functions, one for each operand. The names of a function's
// parameters say what it needs, and a tape keeps only that:
//
//   g, or gs          first: the gradient of the result, or the list of those of all results
//   an operand's name its value; with _shape or _dtype added, only that
//   result, results   the result, or the list of them
//   an attribute      its value; a tuple for a list
//
// A primitive that takes only tensors may stand in place of the function, and then no Python runs.
#pragma once

#include <vector>

#include "bindings/python.h"
#include "ops/primitive.h"

namespace tapeflow {

struct GradientRule {
  struct Argument {
    enum Kind { kValue, kShape, kDType, kResult, kResults, kAttribute, kAttributeList };
    Kind kind;
    int index;
  };

  nb::handle function;
  const Primitive* primitive = nullptr;  // Set if the function is one.
  bool takes_upstream_list = false;
  std::vector<Argument> arguments;  // After the first.
};

// Null if no gradient flows to that operand.
const GradientRule* gradient_rule(const Primitive& primitive, int operand);

void set_gradient_rule(const Primitive& primitive, const std::string& operand, nb::handle function,
                       const nb::tuple& parameter_names);

}  // namespace tapeflow
