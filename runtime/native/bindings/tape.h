// The gradient tape. A tensor points at the node that made it, and a node at those that made its
// operands, so a branch that no live tensor depends on frees itself. All of it needs the GIL.
#pragma once

#include <vector>

#include "bindings/tensor.h"
#include "ops/primitive.h"

namespace tapeflow {

class Tape;

// An op that has just run: a primitive, or else one with a `backward` function from its results'
// gradients, or None for those that have none, to its operands'.
struct Operation {
  const Primitive* primitive;
  const Dims& attributes;
  nb::handle backward;
  const References &operands, &results;
};

// Shows an op to the recorders of the current context.
void record(const Operation& operation);

const Primitive& identity_primitive();

// A recorded op, or with no operands, a watched value.
struct Node {
  struct Operand {
    Edge origin;  // Empty if no gradient flows there.
    DType dtype;
    Dims shape;
    bool has_open_shape;  // Then it is kept, to be asked for its shape.
    nb::object kept;
  };
  struct Result {
    Array value;  // It has a buffer if it is kept, but not as a tensor.
    nb::object kept;
  };

  explicit Node(Tape& tape);
  Node(const Node&) = delete;
  ~Node();

  // Lets go of everything, and leaves the tape.
  void clear();

  Tape* tape;
  Node *previous = nullptr, *next = nullptr;
  const uint64_t order;

  const Primitive* primitive = nullptr;
  Dims attributes;
  nb::object backward, tangent;
  BlockVector<Operand> operands;
  BlockVector<Result> results;
  // Its place among the visits of the backward pass that last planned, which checks it before use.
  size_t visit = 0;
};

class Tape {
 public:
  // A tape that does not `record_ops` only notes the variables that are read. With
  // `derive_tangents` it works in forward mode: that function is called with the tape, primitive,
  // attributes, operands and results of each op, and the results then hold the tangents that it
  // returns in place of their history.
  Tape(bool watches_variables, bool records_ops, nb::object derive_tangents);
  Tape(const Tape&) = delete;
  ~Tape() { clear(); }

  // Null if this tape does not track the tensor or variable.
  const Edge* origin_of(nb::handle operand) const;
  void set_origin(nb::handle operand, Edge origin) const;

  bool records_ops() const { return records_ops_; }
  bool is_forward() const { return bool(derive_tangents_); }
  nb::object derive_tangents() const { return is_forward() ? derive_tangents_ : nb::none(); }

  void watch(nb::handle operand, nb::handle tangent = {});
  void notice_read(nb::handle variable);
  const std::vector<nb::object>& watched_variables() const { return variables_; }

  // `depth` is the tape's place among the recorders.
  void record(const Operation& operation, nb::handle self, size_t depth, bool is_only_recorder);

  void clear();
  int traverse(visitproc visit, void* arg) const;

  // The backward passes under way. The tape cannot be cleared under them.
  int passes = 0;
  bool is_being_consumed = false;
  // Set for a tape that gives one gradient, and so cannot differentiate its own backward pass.
  bool is_single_use = false;
  // Null, or a tapeflow._src.base.runs.Run. It is shown each op in place of recording it, and has a
  // say in what variables give and take.
  nb::object run;

 private:
  friend Node;

  void keep_needed(const Operation& operation, Node& node, bool is_only_recorder) const;
  void replace_with_tangents(const Operation& operation, nb::handle self, size_t depth);

  const bool watches_variables_, records_ops_;
  nb::object derive_tangents_;
  std::vector<nb::object> variables_;
  Node* newest_ = nullptr;
  uint64_t node_count_ = 0;
};

// The gradients of the sum of targets[i] * seeds[i] by each source: a tensor, an IndexedSlices or
// None. With `consume`, each node is freed once it is used, and the tape ends empty.
nb::list backward(Tape& tape, const nb::list& targets, const nb::list& seeds,
                  const nb::list& sources, bool consume);

void bind_tape(nb::module_& module);

}  // namespace tapeflow
