#include "bindings/tape.h"

#include "bindings/context.h"
#include "bindings/dispatch.h"
#include "bindings/gradient_rules.h"

namespace tapeflow {
namespace {

// Nodes own the nodes before them. Freeing a long chain by recursion would overflow the stack, so
// what a node held is queued, and the outermost caller works the queue off.
void free_without_recursion(BlockVector<Node::Operand> operands) {
  static auto* const queue = new std::vector<BlockVector<Node::Operand>>;
  static bool is_draining = false;
  if (operands.empty()) return;
  if (std::exchange(is_draining, true)) return queue->push_back(std::move(operands));
  operands.clear();
  while (!queue->empty()) {
    const BlockVector<Node::Operand> last = std::move(queue->back());
    queue->pop_back();
  }
  is_draining = false;
}

bool is_differentiable(nb::handle operand) {
  return info_of(value_of(operand).dtype).is_differentiable;
}

}  // namespace

const Primitive& identity_primitive() {
  static const Primitive& identity = primitive_named("identity");
  return identity;
}

Node::Node(Tape& owner) : tape(&owner), previous(owner.newest_), order(owner.node_count_++) {
  if (previous) previous->next = this;
  owner.newest_ = this;
}

Node::~Node() { clear(); }

void Node::clear() {
  if (!tape) return;
  (next ? next->previous : tape->newest_) = previous;
  if (previous) previous->next = next;
  tape = nullptr;
  // Moved out first: letting go of them may run Python code, and may free this very node.
  const nb::object function = std::move(backward), derivative = std::move(tangent);
  const BlockVector<Result> kept = std::move(results);
  free_without_recursion(std::move(operands));
}

Tape::Tape(bool watches_variables, bool records_ops, nb::object derive_tangents)
    : watches_variables_(watches_variables), records_ops_(records_ops) {
  if (!derive_tangents.is_none()) derive_tangents_ = std::move(derive_tangents);
}

const Edge* Tape::origin_of(nb::handle operand) const {
  for (const Edge& origin : fields(operand).origins) {
    if (origin.node->tape == this) return &origin;
  }
  return nullptr;
}

void Tape::set_origin(nb::handle operand, Edge origin) const {
  BlockVector<Edge>& origins = fields(operand).origins;
  if (origins.empty() && origin) return origins.push_back(std::move(origin));
  // The replaced node dies last, when the list is whole again.
  const Edge* old = origin_of(operand);
  const Edge replaced = old ? *old : Edge();
  std::erase_if(origins,
                [&](const Edge& each) { return !each.node->tape || each.node->tape == this; });
  if (origin) origins.push_back(std::move(origin));
}

void Tape::watch(nb::handle operand, nb::handle tangent) {
  const bool is_new = !origin_of(operand);
  if (!is_new && !tangent) return;
  auto node = std::allocate_shared<Node>(BlockAllocator<Node>(), *this);
  node->tangent = nb::borrow(tangent);
  set_origin(operand, {std::move(node), 0});
  if (is_new && !is_tensor(operand)) variables_.push_back(nb::borrow(operand));
}

void Tape::notice_read(nb::handle variable) {
  if (watches_variables_ && fields(variable).is_trainable) watch(variable);
}

void Tape::record(const Operation& operation, nb::handle self, size_t depth,
                  bool is_only_recorder) {
  const References &operands = operation.operands, &results = operation.results;
  if (run) [[unlikely]] {
    const NestedContext no_recorders(0);
    if (operation.primitive && !is_tensor(operands[0]))
      call_method(run, "note_read", operands[0], results[0]);
    call_method(run, "note", operands.to_list(), results.to_list());
  }
  if (!records_ops_ || std::none_of(results.begin(), results.end(), is_differentiable)) return;
  const auto tracked_origin = [&](int i) -> const Edge* {
    const Edge* origin = origin_of(operands[i]);
    const bool flows = origin && is_differentiable(operands[i]) &&
                       (!operation.primitive || gradient_rule(*operation.primitive, i));
    return flows ? origin : nullptr;
  };
  bool is_tracked = false;
  for (int i = 0; i < operands.size() && !is_tracked; ++i) is_tracked = tracked_origin(i);
  if (!is_tracked) return;

  const auto node = std::allocate_shared<Node>(BlockAllocator<Node>(), *this);
  node->primitive = operation.primitive;
  node->attributes = operation.attributes;
  node->backward = nb::borrow(operation.backward);
  node->operands.reserve(operands.size());
  for (int i = 0; i < operands.size(); ++i) {
    const Edge* origin = tracked_origin(i);
    const Array& value = value_of(operands[i]);
    const bool is_open = fields(operands[i]).has_open_shape;
    Node::Operand& operand = node->operands.emplace_back();
    if (origin) operand.origin = *origin;
    operand.dtype = value.dtype;
    operand.shape = value.shape;
    operand.has_open_shape = is_open;
    if (is_open) operand.kept = nb::borrow(operands[i]);
  }
  node->results.reserve(results.size());
  for (int i = 0; i < results.size(); ++i) {
    const Array& value = value_of(results[i]);
    const bool is_open = fields(results[i]).has_open_shape;
    Node::Result& result = node->results.emplace_back();
    result.value.dtype = value.dtype;
    result.value.size = value.size;
    result.value.shape = value.shape;
    if (is_open) result.kept = nb::borrow(results[i]);
    if (is_differentiable(results[i])) set_origin(results[i], {node, i});
  }
  if (operation.primitive) keep_needed(operation, *node, is_only_recorder);
  if (derive_tangents_) replace_with_tangents(operation, self, depth);
}

void Tape::keep_needed(const Operation& operation, Node& node, bool is_only_recorder) const {
  using Argument = GradientRule::Argument;
  for (size_t i = 0; i < node.operands.size(); ++i) {
    if (!node.operands[i].origin) continue;
    for (const auto& [kind, index] :
         gradient_rule(*node.primitive, static_cast<int>(i))->arguments) {
      if (kind == Argument::kValue)
        node.operands[index].kept = nb::borrow(operation.operands[index]);
      if (kind != Argument::kResult && kind != Argument::kResults) continue;
      // A result that is kept as a tensor keeps its own node alive until the tape is cleared. That
      // is needed only if other tapes know the tensor, or its value is elsewhere.
      for (int j = 0; j < operation.results.size(); ++j) {
        if (is_only_recorder && !fields(operation.results[j]).handle) {
          node.results[j].value.buffer = value_of(operation.results[j]).buffer;
        } else {
          node.results[j].kept = nb::borrow(operation.results[j]);
        }
      }
    }
  }
}

void Tape::replace_with_tangents(const Operation& operation, nb::handle self, size_t depth) {
  const NestedContext outer_recorders_only(depth);
  const nb::handle primitive =
      operation.primitive ? python_primitive(*operation.primitive) : Py_None;
  const nb::list tangents(call_python(derive_tangents_, self, primitive,
                                      to_tuple(operation.attributes), operation.operands.to_list(),
                                      operation.results.to_list()));
  for (int i = 0; i < operation.results.size(); ++i) {
    const nb::object tangent = tangents.attr("__getitem__")(i);
    tangent.is_none() ? set_origin(operation.results[i], {}) : watch(operation.results[i], tangent);
  }
}

void Tape::clear() {
  while (newest_) newest_->clear();
  const std::vector<nb::object> released = std::move(variables_);
}

int Tape::traverse(visitproc visit, void* arg) const {
  Py_VISIT(derive_tangents_.ptr());
  Py_VISIT(run.ptr());
  for (const nb::object& variable : variables_) Py_VISIT(variable.ptr());
  for (const Node* node = newest_; node; node = node->previous) Py_VISIT(node->backward.ptr());
  return 0;
}

void record(const Operation& operation) {
  const std::vector<Recorder>& recorders = current_context().recorders;
  // Outermost first, so that the results are known to the tapes that see a tangent being derived.
  for (size_t depth = 0; depth < recorders.size(); ++depth) {
    const Recorder recorder = recorders[depth];
    recorder.tape->record(operation, recorder.owner, depth, recorders.size() == 1);
  }
}

}  // namespace tapeflow
