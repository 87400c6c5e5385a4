#include "ops/primitive.h"

#include <string_view>

#include "core/strings.h"
#include "kernels/cast.h"
#include "ops/families.h"

namespace tapeflow {
namespace {

// Far above any rank or count of pieces, and low enough for an int.
constexpr int64_t kMostIntegers = 1 << 24;

std::vector<Parameter> parse_parameters(std::string_view text) {
  std::vector<Parameter> parameters;
  while (!text.empty()) {
    const std::string_view word = text.substr(0, text.find(' '));
    text.remove_prefix(std::min(text.size(), word.size() + 1));
    const auto kind = word.ends_with(":index")         ? Parameter::kIndex
                      : word.ends_with(":bool")        ? Parameter::kBool
                      : word.ends_with(":list")        ? Parameter::kList
                      : word.find(":any") != word.npos ? Parameter::kAny
                                                       : Parameter::kShared;
    parameters.push_back(
        {std::string(word.substr(0, word.find_first_of(":*"))), kind, word.ends_with('*')});
  }
  return parameters;
}

int plain_count(const std::vector<Parameter>& parameters) {
  const auto is_plain = [](const Parameter& each) {
    return each.kind == Parameter::kShared && !each.is_list;
  };
  return std::all_of(parameters.begin(), parameters.end(), is_plain)
             ? static_cast<int>(parameters.size())
             : -1;
}

void require_dtype(const std::string& name, DType dtype, DTypeSet allowed) {
  if (!contains(allowed, dtype))
    fail(ErrorKind::kDType, name, " must be ", describe(allowed), ", not ", dtype);
}

}  // namespace

PrimitiveError::PrimitiveError(const Error& cause, const char* primitive, const Inputs& inputs)
    : Error(cause), primitive(primitive) {
  constexpr int kMostNamed = 6;
  for (int i = 0; i < std::min(inputs.size(), kMostNamed); ++i)
    operands += (i ? ", " : "") + (name_of(inputs[i]->dtype) + to_string(inputs[i]->shape));
  if (inputs.size() > kMostNamed) operands += ", ...";
}

Dims Call::integers(int i) const {
  const Array& x = known(i);
  require(x.rank() <= 1 && x.size <= kMostIntegers,
          "expected a short vector of integers, not a tensor of shape ", x.shape);
  Dims values;
  for (int64_t j = 0; j < x.size; ++j) values.push_back(x.index_at(j));
  return values;
}

DType Call::dtype_attribute(int i, DTypeSet allowed) const {
  const DType dtype = dtype_from_code(attributes[i]);
  require_dtype("dtype", dtype, allowed);
  return dtype;
}

Primitive::Primitive(const Definition& definition)
    : operands(parse_parameters(definition.operands)),
      attributes(parse_parameters(definition.attributes)),
      definition_(definition),
      plain_operands_(plain_count(operands)),
      plain_attributes_(plain_count(attributes)) {}

bool Primitive::shares_first_operand() const { return definition_.kernel == share_first_operand; }

void Primitive::check_dtypes(const Call& call) const {
  const Array* first_shared = nullptr;
  for (int i = 0; i < call.inputs.size(); ++i) {
    const Parameter& parameter = operand(i);
    const DType dtype = call.in(i).dtype;
    if (parameter.kind != Parameter::kShared) {
      static constexpr DTypeSet kAllowed[] = {0, kIndices, kBools, kLists, kAnyDType | kLists};
      require_dtype(parameter.name, dtype, kAllowed[parameter.kind]);
    } else if (!first_shared) {
      require_dtype(parameter.name, dtype, definition_.dtypes);
      first_shared = &call.in(i);
    } else if (dtype != first_shared->dtype) {
      fail(ErrorKind::kDType, "dtypes ", first_shared->dtype, " and ", dtype,
           " differ; convert one with tf.cast");
    }
  }
}

void Primitive::check_arguments(const Call& call) const {
  require(!call.inputs.empty(), "the list of tensors is empty");
  require(takes_list() || call.inputs.size() == static_cast<int>(operands.size()), "expected ",
          static_cast<int>(operands.size()), " operands, not ", call.inputs.size());
  const int given = call.attributes.size(), named = static_cast<int>(attributes.size());
  require(named > 0 && attributes.back().is_list ? given >= named - 1 : given == named, "expected ",
          named, " integer arguments, not ", given);
  check_dtypes(call);
}

void Primitive::infer(Call& call) const {
  bool is_plain = call.inputs.size() == plain_operands_ &&
                  call.attributes.size() == plain_attributes_ &&
                  contains(definition_.dtypes, call.in(0).dtype);
  for (int i = 1; is_plain && i < plain_operands_; ++i)
    is_plain = call.in(i).dtype == call.in(0).dtype;
  if (!is_plain) check_arguments(call);
  definition_.rule(call);
}

void Primitive::reuse_operand(Call& call) const {
  Array& result = call.out();
  const int candidates = has(kBroadcasts) ? std::min(call.inputs.size(), 64) : 1;
  for (int i = 0; i < candidates && !result.buffer; ++i) {
    const Array& x = call.in(i);
    if (call.expendable >> i & 1 && x.dtype == result.dtype && x.size == result.size)
      result.buffer = x.buffer;
  }
}

void Primitive::compute(Call& call) const {
  if (call.out().dtype == DType::kString) [[unlikely]]
    return compute_strings(call);
  if (has(kOwnsResults)) return definition_.kernel(call);
  if (call.expendable && has(kMayOverwrite)) reuse_operand(call);
  bool is_empty = true;
  for (int i = 0; i < call.output_count(); ++i) {
    Array& result = call.out(i);
    if (!result.buffer) result.allocate();
    is_empty &= result.size == 0;
  }
  if (is_empty) return;
  const DType dtype = is_floating(call.out().dtype) ? call.out().dtype : call.in(0).dtype;
  if (has(kWidensFloats) && dtype != DType::kFloat64) return compute_widened(call, DType::kFloat64);
  if (has(kWidensHalves) && contains(kHalves, dtype)) return compute_widened(call, DType::kFloat32);
  definition_.kernel(call);
}

Array Primitive::run(const Inputs& inputs, const Dims& attributes) const {
  Call call(inputs, attributes);
  infer(call);
  compute(call);
  return std::move(call.out());
}

[[gnu::noinline]] void Primitive::compute_strings(Call& call) const {
  bool has_work = has(kOwnsResults);
  for (int i = 0; i < call.output_count() && !has(kOwnsResults); ++i) {
    allocate_strings(call.out(i));
    has_work |= call.out(i).size > 0;
  }
  if (has_work) definition_.kernel(call);
  for (int i = 0; i < call.output_count(); ++i) hold_texts(call.out(i));
}

void Primitive::compute_widened(Call& call, DType wide) const {
  const auto widen = [&](DType dtype) { return is_floating(dtype) ? wide : dtype; };
  std::vector<Array> arrays;
  for (const Array* input : call.inputs) arrays.push_back(cast(*input, widen(input->dtype)));
  Inputs inputs;
  for (const Array& array : arrays) inputs.push_back(&array);
  Call wide_call(inputs, call.attributes);
  for (int i = 0; i < call.output_count(); ++i) {
    wide_call.declare(widen(call.out(i).dtype), call.out(i).shape);
    wide_call.out(i).allocate();
  }
  definition_.kernel(wide_call);
  for (int i = 0; i < call.output_count(); ++i) cast_into(wide_call.out(i), call.out(i));
}

std::span<const Primitive> all_primitives() {
  // Never destroyed: Python objects point into it until the process ends.
  static const auto* const table = [] {
    auto* primitives = new std::vector<Primitive>;
    for (Family family : {unary_family(), binary_family(), layout_family(), indexing_family(),
                          reduction_family(), search_family(), linalg_family(), window_family(),
                          source_family(), dynamic_family(), list_family(), fused_family()}) {
      for (const Definition& definition : family) primitives->emplace_back(definition);
    }
    return primitives;
  }();
  return *table;
}

const Primitive& primitive_named(const std::string& name) {
  for (const Primitive& primitive : all_primitives()) {
    if (name == primitive.name()) return primitive;
  }
  fail(ErrorKind::kValue, "there is no primitive named ", name);
}

}  // namespace tapeflow
