#include "executor/cell.h"

#include "kernels/copy.h"

namespace tapeflow {
namespace {

void require_storage(const Array& value) {
  require(bool(value.buffer), "the variable's value is on another device");
}

}  // namespace

Array Cell::read() const {
  const std::lock_guard locked(*lock);
  require_storage(*value);
  return *value;
}

void Cell::assign(const Array& source, bool expendable, bool may_reshape) const {
  require(source.dtype != DType::kList, "a variable cannot hold a list");
  Array next = source;  // Then the old value, which is freed after the lock.
  const std::lock_guard locked(*lock);
  const bool is_alike =
      value->buffer && value->dtype == source.dtype && value->shape == source.shape;
  require(is_alike || may_reshape, "cannot assign ", source.dtype, source.shape,
          " to a variable of ", value->dtype, value->shape);
  if (!expendable && source.dtype != DType::kString) {
    if (is_alike && value->buffer.prepare_to_write()) return copy_bytes(source, *value);
    next.allocate();
    copy_bytes(source, next);
  }
  if (!is_alike) {
    value->dtype = next.dtype;
    value->size = next.size;
    value->shape = next.shape;
  }
  std::swap(value->buffer, next.buffer);
}

void Cell::update(const Primitive& primitive, Inputs inputs, const Dims& attributes,
                  Array* updated) const {
  if (!primitive.has(kMayOverwrite))
    fail(ErrorKind::kType, primitive.name(), " cannot update a variable");
  inputs[0] = value;
  Call call(inputs, attributes);
  const std::lock_guard locked(*lock);
  require_storage(*value);
  try {
    primitive.infer(call);
    require(call.out().dtype == value->dtype && call.out().shape == value->shape,
            "the update would change the variable's shape");
    if (value->buffer.prepare_to_write()) call.out().buffer = value->buffer;
    primitive.compute(call);
  } catch (const Error& error) {
    throw PrimitiveError(error, primitive.name(), inputs);
  }
  std::swap(value->buffer, call.out().buffer);
  if (updated) *updated = *value;
}

}  // namespace tapeflow
