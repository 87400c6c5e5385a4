// The backward pass over a tape. It runs ordinary ops, so that other tapes can record it.
#include <algorithm>
#include <stdexcept>
#include <unordered_map>

#include "bindings/convert.h"
#include "bindings/dispatch.h"
#include "bindings/gradient_rules.h"
#include "bindings/tape.h"

namespace tapeflow {
namespace {

// The gradients that have reached one result so far.
class Sum {
 public:
  explicit operator bool() const { return dense_.is_valid() || !sparse_.empty(); }

  void add(nb::object term) {
    static const Primitive &plus = primitive_named("add"), &list_plus = primitive_named("list_add");
    if (is_tensor(term)) {
      const bool is_list = value_of(term).dtype == DType::kList;
      dense_ = dense_ ? apply(is_list ? list_plus : plus, {dense_, term}) : std::move(term);
    } else if (!term.is_none()) {
      sparse_.push_back(std::move(term));
    }
  }

  // A tensor, an IndexedSlices or None. Slices are joined all at once, in linear time.
  nb::object total() {
    if (sparse_.size() + dense_.is_valid() > 1) {
      nb::list terms;
      for (const nb::object& term : std::exchange(sparse_, {})) terms.append(term);
      if (dense_) terms.append(std::exchange(dense_, {}));
      add(call_python(hooks.sum_gradients, terms));
    }
    return dense_ ? dense_ : sparse_.empty() ? nb::none() : sparse_[0];
  }

 private:
  nb::object dense_;
  std::vector<nb::object> sparse_;
};

nb::object shape_of(nb::handle tensor) {
  static const Primitive& shape = primitive_named("shape");
  return apply(shape, {tensor});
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
  const Dims wide = value_of(gradient).shape;
  const int lead = wide.size() - shape.size();
  if (wide == shape || lead < 0) return gradient;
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
    std::vector<Edge> wanted;
    for (nb::handle source : sources) {
      wanted.push_back(origin_of(source));
      if (!wanted.back()) continue;
      visit(wanted.back()).is_source = true;
      oldest_source_ = std::min(oldest_source_, wanted.back().node->order);
    }
    std::vector<Edge> starts;
    for (nb::handle target : targets) starts.push_back(origin_of(target));
    if (starts.size() != seeds.size())
      fail(ErrorKind::kValue, "there must be one seed for each target");
    const std::vector<Visit*> order = plan(starts);
    for (size_t i = 0; i < starts.size(); ++i) send(starts[i], seeds[i]);
    for (auto step = order.rbegin(); step != order.rend(); ++step) propagate(**step);

    nb::list gradients;
    for (const Edge& source : wanted)
      gradients.append(source ? visit(source).sums[source.output].total() : nb::none());
    return gradients;
  }

 private:
  struct Visit {
    std::shared_ptr<Node> node;
    std::vector<Sum> sums;
    bool is_planned = false, is_source = false, leads_to_source = false;
  };

  Edge origin_of(nb::handle operand) const {
    checked_fields(operand);
    const Edge* origin = tape_.origin_of(operand);
    return origin ? *origin : Edge();
  }

  Visit& visit(const Edge& edge) {
    Visit& found = visits_[edge.node.get()];
    if (!found.node) {
      found.node = edge.node;
      found.sums.resize(std::max<size_t>(1, edge.node->results.size()));
    }
    return found;
  }

  // Null unless a source's gradient depends on what reaches this edge.
  Visit* needed(const Edge& edge) {
    const auto found = visits_.find(edge.node.get());
    return found != visits_.end() && (found->second.is_source || found->second.leads_to_source)
               ? &found->second
               : nullptr;
  }

  // The nodes between the sources and the targets, oldest first.
  std::vector<Visit*> plan(const std::vector<Edge>& starts) {
    std::vector<Visit*> order;
    const auto reach = [&](const Edge& edge) {
      if (!edge || edge.node->order < oldest_source_) return;
      if (Visit& found = visit(edge); !std::exchange(found.is_planned, true))
        order.push_back(&found);
    };
    for (const Edge& start : starts) reach(start);
    for (size_t i = 0; i < order.size(); ++i) {
      for (const Node::Operand& operand : order[i]->node->operands) reach(operand.origin);
    }
    std::sort(order.begin(), order.end(),
              [](Visit* a, Visit* b) { return a->node->order < b->node->order; });
    for (Visit* step : order) {
      for (const Node::Operand& operand : step->node->operands)
        step->leads_to_source |= needed(operand.origin) != nullptr;
    }
    return order;
  }

  void send(const Edge& edge, nb::object gradient) {
    if (Visit* receiver = needed(edge)) receiver->sums[edge.output].add(std::move(gradient));
  }

  void propagate(Visit& step) {
    Node& node = *step.node;
    const bool is_reached =
        std::any_of(step.sums.begin(), step.sums.end(), [](const Sum& sum) { return bool(sum); });
    if (step.leads_to_source && is_reached) {
      if (node.primitive == &identity_primitive()) {
        // Slices stay sparse on their way to a variable.
        send(node.operands[0].origin, step.sums[0].total());
      } else {
        References upstream;
        for (size_t i = 0; i < node.results.size(); ++i) {
          upstream.push_back(step.sums[i]     ? to_tensor(step.sums[i].total())
                             : node.primitive ? zeros_like(node.results[i])
                                              : nb::none());
        }
        node.primitive ? propagate_primitive(step.node, upstream)
                       : send_each(node, call_python(node.backward, upstream.to_list()));
      }
    }
    if (!step.is_source) step.sums.clear();
    if (consumes_) node.clear();
  }

  void propagate_primitive(const std::shared_ptr<Node>& node, const References& upstream) {
    const Primitive& primitive = *node->primitive;
    if (primitive.takes_list())
      return send_each(*node, call_rule(*gradient_rule(primitive, 0), node, upstream));
    for (size_t i = 0; i < node->operands.size(); ++i) {
      const Node::Operand& operand = node->operands[i];
      if (!needed(operand.origin)) continue;
      nb::object gradient =
          call_rule(*gradient_rule(primitive, static_cast<int>(i)), node, upstream);
      if (primitive.has(kBroadcasts) && is_tensor(gradient))
        gradient = sum_to_shape(std::move(gradient), operand);
      send(operand.origin, std::move(gradient));
    }
  }

  void send_each(const Node& node, nb::handle returned) {
    const nb::list gradients(returned);
    if (gradients.size() != node.operands.size())
      fail(ErrorKind::kValue, "there must be one gradient for each operand");
    for (size_t i = 0; i < node.operands.size(); ++i) send(node.operands[i].origin, gradients[i]);
  }

  nb::object call_rule(const GradientRule& rule, const std::shared_ptr<Node>& node,
                       const References& upstream) {
    const nb::object arguments =
        checked(PyTuple_New(static_cast<Py_ssize_t>(rule.arguments.size()) + 1));
    Py_ssize_t count = 0;
    const auto append = [&](nb::object item) {
      PyTuple_SetItem(arguments.ptr(), count++, item.release().ptr());
    };
    append(rule.takes_upstream_list ? upstream.to_list() : nb::borrow(upstream[0]));
    for (const GradientRule::Argument& argument : rule.arguments)
      append(argument_value(argument, node));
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
  uint64_t oldest_source_ = UINT64_MAX;
  std::unordered_map<Node*, Visit> visits_;
};

}  // namespace

nb::list backward(Tape& tape, const nb::list& targets, const nb::list& seeds,
                  const nb::list& sources, bool consume) {
  return Pass(tape, consume).run(targets, seeds, sources);
}

}  // namespace tapeflow
