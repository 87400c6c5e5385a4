// The primitives: the few operations that have kernels. Every other op is composed of them.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "core/array.h"
#include "core/error.h"
#include "kernels/elementwise.h"
#include "kernels/fused_steps.h"

namespace tapeflow {

using Inputs = SmallVector<const Array*, 6>;

// An error in a primitive, with what the message needs to name it.
struct PrimitiveError : Error {
  PrimitiveError(const Error& cause, const char* primitive, const Inputs& inputs);
  const char* primitive;
  std::string operands;
};

struct UnknownValue {};

// One use of a primitive. Its rule declares the results, and its kernel fills them.
class Call {
 public:
  Call(const Inputs& inputs, const Dims& attributes) : inputs(inputs), attributes(attributes) {}

  const Array& in(int i) const { return *inputs[i]; }
  Array& out(int i = 0) { return i == 0 ? first_ : rest_[i - 1]; }
  int output_count() const { return output_count_; }

  void declare(DType dtype, const Dims& shape) { declare(dtype, shape, checked_size(shape)); }
  void declare_like(DType dtype, const Array& like) { declare(dtype, like.shape, like.size); }

  // An operand whose data a rule reads. While tracing it may have none, and then this throws.
  const Array& known(int i) const {
    if (!in(i).buffer) throw UnknownValue();
    return in(i);
  }
  // The values of an index operand that is a vector or a scalar.
  Dims integers(int i) const;
  DType dtype_attribute(int i, DTypeSet allowed) const;

  const Inputs& inputs;
  const Dims& attributes;
  // Bit i is set if nothing will read operand i's buffer again, so that a result may take it.
  uint64_t expendable = 0;

 private:
  void declare(DType dtype, const Dims& shape, int64_t size) {
    if (output_count_++ > 0) rest_.emplace_back();
    Array& result = out(output_count_ - 1);
    result.dtype = dtype;
    result.size = size;
    result.shape = shape;
  }

  Array first_;
  std::vector<Array> rest_;
  int output_count_ = 0;
};

enum Traits : unsigned {
  kPlain = 0,
  // The kernel sees float32 in place of halves.
  kWidensHalves = 1,
  // The kernel sees float64 in place of any float.
  kWidensFloats = 2,
  // The kernel gives the results their buffers: to share an operand's, or as only it knows the
  // size.
  kOwnsResults = 4,
  // The result may take the place of the first operand or, with kBroadcasts, of any.
  kMayOverwrite = 8,
  // Operands are broadcast, so a gradient is summed back to its operand's shape.
  kBroadcasts = 16,
  // An elementwise kernel that refuses some integers, such as a divisor of zero.
  kRefusesIntegers = 32,
};

// Python has one rule for partly known shapes for each class, and one for each kOther primitive.
enum class ShapeClass { kOther, kLikeOperand, kBroadcast, kComparison };

// How a primitive on wide floats becomes a step of fused_elementwise: as an action of the
// interpreter if it has one, else as a call of its loop. With neither, it is not fused.
struct Fusion {
  bool is_possible() const { return action != FusedAction::kEnd || unary || binary; }

  FusedAction action = FusedAction::kEnd;
  UnaryKernel (*unary)(DType) = nullptr;
  BinaryKernel (*binary)(DType) = nullptr;
  int cost = 1;
  bool swaps_operands = false;
};

struct Definition {
  const char* name;
  // Names with spaces between. Operands share one dtype, unless marked `name:index` (int32 or
  // int64), `name:bool`, `name:list` or `name:any`. `name*` is a list, and must be the only operand
  // or the last attribute.
  const char* operands;
  const char* attributes;
  DTypeSet dtypes;
  // Checks the call and declares its results. It reads no data but that of small index operands.
  void (*rule)(Call& call);
  // Not called if every result is empty, unless it owns them.
  void (*kernel)(Call& call);
  unsigned traits = kPlain;
  ShapeClass shape_class = ShapeClass::kOther;
  Fusion fusion = {};
};

struct Parameter {
  enum Kind { kShared, kIndex, kBool, kList, kAny };
  std::string name;
  Kind kind = kShared;
  bool is_list = false;
};

class Primitive {
 public:
  explicit Primitive(const Definition& definition);

  const char* name() const { return definition_.name; }
  bool has(Traits trait) const { return definition_.traits & trait; }
  ShapeClass shape_class() const { return definition_.shape_class; }
  const Fusion& fusion() const { return definition_.fusion; }
  // Whether a first operand of this dtype is for an overload in Python, if for anything.
  bool is_overloaded_for(DType dtype) const {
    return contains(kOverloaded, dtype) && !contains(definition_.dtypes, dtype);
  }
  bool shares_first_operand() const;
  bool takes_list() const { return operands[0].is_list; }
  const Parameter& operand(int input) const { return operands[takes_list() ? 0 : input]; }

  // The part of the rule that needs no shapes.
  void check_arguments(const Call& call) const;
  // The dtype and shape rule.
  void infer(Call& call) const;
  // Allocates the results that have no buffer yet, and computes them.
  void compute(Call& call) const;
  // Both of these, giving the first result.
  Array run(const Inputs& inputs, const Dims& attributes) const;

  const std::vector<Parameter> operands, attributes;

 private:
  void check_dtypes(const Call& call) const;
  void reuse_operand(Call& call) const;
  void compute_strings(Call& call) const;
  void compute_widened(Call& call, DType wide) const;

  Definition definition_;
  // Their number, if there is no list among them and all share one dtype; else -1. Most calls can
  // then be checked at a glance.
  const int plain_operands_, plain_attributes_;
};

std::span<const Primitive> all_primitives();
const Primitive& primitive_named(const std::string& name);

// The rule of a primitive whose result is like its first operand.
inline void like_first_operand(Call& call) { call.declare_like(call.in(0).dtype, call.in(0)); }
// The kernel of a primitive that changes no byte.
inline void share_first_operand(Call& call) { call.out().buffer = call.in(0).buffer; }

}  // namespace tapeflow
