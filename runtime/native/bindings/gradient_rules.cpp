#include "bindings/gradient_rules.h"

#include "bindings/dispatch.h"

namespace tapeflow {
namespace {

using Argument = GradientRule::Argument;

// One slot for each operand. Like the functions in it, the table lasts as long as the process.
std::vector<GradientRule>& rules_of(const Primitive& primitive) {
  static auto* const table = [] {
    auto* rules = new std::vector<std::vector<GradientRule>>;
    for (const Primitive& each : all_primitives()) rules->emplace_back(each.operands.size());
    return rules;
  }();
  static const Primitive* const first = all_primitives().data();
  return (*table)[&primitive - first];
}

int find(const std::vector<Parameter>& parameters, const std::string& name,
         const char* suffix = "") {
  for (size_t i = 0; i < parameters.size(); ++i) {
    if (parameters[i].name + suffix == name) return static_cast<int>(i);
  }
  return -1;
}

Argument resolve(const Primitive& primitive, const std::string& name) {
  if (name == "result") return {Argument::kResult, 0};
  if (name == "results") return {Argument::kResults, 0};
  if (const int i = find(primitive.operands, name); i >= 0 && !primitive.takes_list())
    return {Argument::kValue, i};
  if (const int i = find(primitive.operands, name, "_shape"); i >= 0) return {Argument::kShape, i};
  if (const int i = find(primitive.operands, name, "_dtype"); i >= 0) return {Argument::kDType, i};
  if (const int i = find(primitive.attributes, name); i >= 0) {
    return {primitive.attributes[i].is_list ? Argument::kAttributeList : Argument::kAttribute, i};
  }
  fail(ErrorKind::kValue, primitive.name(), " has nothing named ", name, " to give its gradient");
}

}  // namespace

const GradientRule* gradient_rule(const Primitive& primitive, int operand) {
  const GradientRule& rule = rules_of(primitive)[primitive.takes_list() ? 0 : operand];
  return rule.function ? &rule : nullptr;
}

void set_gradient_rule(const Primitive& primitive, const std::string& operand, nb::handle function,
                       const nb::tuple& parameter_names) {
  const int index = find(primitive.operands, operand);
  if (index < 0) fail(ErrorKind::kValue, primitive.name(), " has no operand named ", operand);
  if (gradient_rule(primitive, index))
    fail(ErrorKind::kValue, primitive.name(), " already has a gradient for ", operand);
  GradientRule rule;
  for (size_t i = 0; i < parameter_names.size(); ++i) {
    const std::string name = nb::str(parameter_names[i]).c_str();
    if (i == 0) {
      rule.takes_upstream_list = name == "gs";
    } else {
      rule.arguments.push_back(resolve(primitive, name));
    }
  }
  if (is_primitive(function)) {
    const auto is_tensor = [](Argument each) {
      return each.kind == Argument::kValue || each.kind == Argument::kResult;
    };
    if (rule.takes_upstream_list ||
        !std::all_of(rule.arguments.begin(), rule.arguments.end(), is_tensor))
      fail(ErrorKind::kValue, "a primitive that serves as a gradient can only be given tensors");
    rule.primitive = &primitive_of(function);
  }
  rule.function = function.inc_ref();
  rules_of(primitive)[index] = std::move(rule);
}

}  // namespace tapeflow
