// The backward pass over a tape. It runs ordinary ops, so that other tapes can record it.
#include <algorithm>
#include <span>
#include <stdexcept>

#include "bindings/backward_plan.h"
#include "bindings/convert.h"
#include "bindings/dispatch.h"
#include "bindings/gradient_rules.h"
#include "bindings/tape.h"

namespace tapeflow {
namespace {

nb::object shape_of(nb::handle tensor) {
  static const Primitive& shape = primitive_named("shape");
  return apply(shape, {tensor});
}

nb::object cast_to(DType dtype, nb::handle tensor) {
  static const Primitive& cast = primitive_named("cast");
  return apply(cast, {tensor}, {static_cast<int64_t>(dtype)});
}

nb::object zeros_like(const Node::Result& like) {
  static const Primitive& broadcast_to = primitive_named("broadcast_to");
  const bool is_open = like.kept && fields(like.kept).has_open_shape;
  return apply(broadcast_to, {to_tensor(Py_False, like.value.dtype),
                              is_open ? shape_of(like.kept) : index_tensor(like.value.shape)});
}

nb::object dims_of(const Node::Operand& operand) {
  if (!operand.has_open_shape) return to_tuple(operand.shape);
  const bool knows_rank = !operand.kept.attr("shape").attr("rank").is_none();
  return knows_rank ? operand.kept.attr("_dims") : shape_of(operand.kept);
}

// Undoes broadcasting.
nb::object sum_to_shape(nb::object gradient, const Node::Operand& operand) {
  static const Primitive &reduce_sum = primitive_named("reduce_sum"),
                         &reshape = primitive_named("reshape"), &sum_to = primitive_named("sum_to");
  const Dims& shape = operand.shape;
  if (operand.has_open_shape) return apply(sum_to, {gradient, shape_of(operand.kept)});
  if (fields(gradient).has_open_shape) return apply(sum_to, {gradient, index_tensor(shape)});
  if (value_of(gradient).shape == shape) return gradient;
  const Dims wide = value_of(gradient).shape;
  const int lead = wide.size() - shape.size();
  if (lead < 0) return gradient;
  Dims attributes = {lead == 0};
  for (int axis = 0; axis < wide.size(); ++axis) {
    if (axis < lead || wide[axis] != shape[axis - lead]) attributes.push_back(axis);
  }
  gradient = apply(reduce_sum, {gradient}, attributes);
  return value_of(gradient).shape == shape ? gradient
                                           : apply(reshape, {gradient, index_tensor(shape)});
}

class Pass {
 public:
  Pass(Tape& tape, bool consume) : tape_(tape), consumes_(consume) {
    if (tape.is_being_consumed || (consume && tape.passes > 0))
      throw std::runtime_error("this tape is already computing a gradient; make it persistent");
    ++tape.passes;
    tape.is_being_consumed = consume;
  }
  ~Pass() {
    --tape_.passes;
    tape_.is_being_consumed = false;
    if (consumes_) tape_.clear();
  }

  nb::list run(const nb::list& targets, const nb::list& seeds, const nb::list& sources) {
    if (targets.size() != seeds.size())
      fail(ErrorKind::kValue, "there must be one seed for each target");
    BackwardPlan plan(origins_of(targets), origins_of(sources));
    for (size_t i = 0; i < plan.targets.size(); ++i) send(plan.targets[i], seeds[i]);
    for (auto step = plan.steps.rbegin(); step != plan.steps.rend(); ++step) propagate(**step);

    nb::list gradients;
    for (GradientSum* source : plan.sources)
      gradients.append(source ? source->total() : nb::none());
    return gradients;
  }

 private:
  std::vector<Edge> origins_of(const nb::list& operands) const {
    std::vector<Edge> origins;
    origins.reserve(operands.size());
    for (nb::handle operand : operands) {
      checked_fields(operand);
      const Edge* origin = tape_.origin_of(operand);
      origins.push_back(origin ? *origin : Edge());
    }
    return origins;
  }

  static void send(GradientSum* receiver, nb::object gradient) {
    if (receiver) receiver->add(std::move(gradient));
  }

  void propagate(const Visit& step) {
    Node& node = *step.node;
    const std::span<GradientSum> sums(step.sums, node.results.size());
    const bool is_reached =
        std::any_of(sums.begin(), sums.end(), [](const GradientSum& sum) { return bool(sum); });
    if (step.leads_to_source && is_reached) {
      if (node.primitive == &identity_primitive()) {
        // Terms stay sparse on their way to a variable.
        if (step.is_source) {
          send(step.receivers[0], sums[0].total());
        } else {
          step.receivers[0]->absorb(std::move(sums[0]));
        }
      } else {
        References upstream;
        for (size_t i = 0; i < sums.size(); ++i) {
          upstream.push_back(sums[i]          ? to_tensor(sums[i].total())
                             : node.primitive ? zeros_like(node.results[i])
                                              : nb::none());
        }
        node.primitive ? propagate_primitive(step, upstream)
                       : send_each(step, call_python(node.backward, upstream.to_list()));
      }
    }
    if (!step.is_source) std::fill(sums.begin(), sums.end(), GradientSum());
    if (consumes_) node.clear();
  }

  void propagate_primitive(const Visit& step, const References& upstream) {
    const Primitive& primitive = *step.node->primitive;
    if (primitive.takes_list())
      return send_each(step, call_rule(*gradient_rule(primitive, 0), step.node, upstream));
    for (size_t i = 0; i < step.node->operands.size(); ++i) {
      if (!step.receivers[i]) continue;
      const Node::Operand& operand = step.node->operands[i];
      // Halves that will be summed are rounded only after that.
      const bool widens =
          contains(kHalves, operand.dtype) && primitive.has(kBroadcasts) &&
          (operand.has_open_shape || operand.shape != step.node->results[0].value.shape);
      nb::object gradient =
          call_rule(*gradient_rule(primitive, static_cast<int>(i)), step.node, upstream, widens);
      if (primitive.has(kBroadcasts) && is_tensor(gradient))
        gradient = sum_to_shape(std::move(gradient), operand);
      send(step.receivers[i], widens ? cast_to(operand.dtype, gradient) : std::move(gradient));
    }
  }

  static void send_each(const Visit& step, nb::handle returned) {
    const nb::list gradients(returned);
    if (gradients.size() != step.node->operands.size())
      fail(ErrorKind::kValue, "there must be one gradient for each operand");
    for (size_t i = 0; i < gradients.size(); ++i) send(step.receivers[i], gradients[i]);
  }

  nb::object call_rule(const GradientRule& rule, const std::shared_ptr<Node>& node,
                       const References& upstream, bool widens = false) {
    const auto prepared = [&](nb::object value) {
      const bool is_half = widens && is_tensor(value) && contains(kHalves, value_of(value).dtype);
      return is_half ? cast_to(DType::kFloat32, value) : std::move(value);
    };
    if (rule.primitive == &identity_primitive()) return prepared(nb::borrow(upstream[0]));
    if (rule.primitive) {
      References operands;
      operands.push_back(prepared(nb::borrow(upstream[0])));
      for (const GradientRule::Argument& argument : rule.arguments)
        operands.push_back(prepared(argument_value(argument, node)));
      return apply(*rule.primitive, operands);
    }
    const nb::object arguments =
        checked(PyTuple_New(static_cast<Py_ssize_t>(rule.arguments.size()) + 1));
    Py_ssize_t count = 0;
    const auto append = [&](nb::object item) {
      PyTuple_SetItem(arguments.ptr(), count++, prepared(std::move(item)).release().ptr());
    };
    append(rule.takes_upstream_list ? upstream.to_list() : nb::borrow(upstream[0]));
    for (const GradientRule::Argument& argument : rule.arguments)
      append(argument_value(argument, node));
    if (!widens && contains(kHalves, value_of(upstream[0]).dtype))
      return call_python(hooks.call_widened, rule.function, arguments);
    return call_python_with(rule.function, arguments);
  }

  nb::object argument_value(const GradientRule::Argument& argument,
                            const std::shared_ptr<Node>& node) const {
    using Argument = GradientRule::Argument;
    const int index = argument.index;
    switch (argument.kind) {
      case Argument::kValue:
        return node->operands[index].kept;
      case Argument::kDType:
        return nb::borrow(python_dtype(node->operands[index].dtype));
      case Argument::kAttribute:
        return nb::int_(node->attributes[index]);
      case Argument::kAttributeList:
        return to_tuple(node->attributes.from(index));
      case Argument::kResult:
        return kept_result(node, 0);
      case Argument::kResults: {
        nb::list results;
        for (size_t i = 0; i < node->results.size(); ++i)
          results.append(kept_result(node, static_cast<int>(i)));
        return results;
      }
      case Argument::kShape:
        break;
    }
    if (!node->primitive->takes_list()) return dims_of(node->operands[index]);
    nb::list shapes;
    for (const Node::Operand& operand : node->operands) shapes.append(dims_of(operand));
    return shapes;
  }

  nb::object kept_result(const std::shared_ptr<Node>& node, int output) const {
    const Node::Result& result = node->results[output];
    if (result.kept) return result.kept;
    nb::object tensor = make_tensor(Array(result.value));
    // A persistent tape may be recording its own backward pass.
    if (!consumes_) tape_.set_origin(tensor, {node, output});
    return tensor;
  }

  Tape& tape_;
  const bool consumes_;
};

}  // namespace

nb::list backward(Tape& tape, const nb::list& targets, const nb::list& seeds,
                  const nb::list& sources, bool consume) {
  return Pass(tape, consume).run(targets, seeds, sources);
}

}  // namespace tapeflow
