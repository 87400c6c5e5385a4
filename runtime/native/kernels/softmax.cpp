#include "kernels/softmax.h"

#include "core/error.h"
#include "core/thread_pool.h"
#include "kernels/isa.h"

namespace tapeflow {
namespace {

constexpr int64_t kSoftmaxCost = 6, kCachedLogits = 4096;

void check_classes(const Array& labels, int64_t classes) {
  for (int64_t row = 0; row < labels.size; ++row) {
    const int64_t label = labels.index_at(row);
    require(label >= 0 && label < classes, "label ", label, " is not in [0, ", classes, ")");
  }
}

// Calls `visit(first, count)` for groups of rows that stay in the first cache.
template <class Visit>
void for_each_group(int64_t rows, int64_t classes, const Visit& visit) {
  const int64_t group = std::max<int64_t>(1, kCachedLogits / classes);
  parallel_for(rows, grain_for(classes * kSoftmaxCost), [&](int64_t first, int64_t last) {
    for (; first < last; first += group) visit(first, std::min(group, last - first));
  });
}

}  // namespace

void softmax(bool logarithmic, const Array& x, const Array& out) {
  const FloatKernels& table = float_kernels(x.dtype);
  const RowLoop loop = logarithmic ? table.log_softmax : table.softmax;
  const int64_t length = x.dim(-1);
  parallel_for(x.size / length, grain_for(length * kSoftmaxCost), [&](int64_t first, int64_t last) {
    loop(x.at(first * length), out.at(first * length), last - first, length);
  });
}

void sparse_cross_entropy(const Array& logits, const Array& labels, const Array& losses) {
  const int64_t classes = logits.dim(-1);
  check_classes(labels, classes);
  visit<kWideFloats>(logits.dtype, [&]<class T>(T) {
    for_each_group(labels.size, classes, [&](int64_t first, int64_t count) {
      const Scratch<T> logs(count * classes);
      float_kernels(logits.dtype)
          .log_softmax(logits.at(first * classes), logs.get(), count, classes);
      for (int64_t i = 0; i < count; ++i)
        losses.data<T>()[first + i] = -logs[i * classes + labels.index_at(first + i)];
    });
  });
}

void sparse_cross_entropy_gradient(const Array& upstream, const Array& logits, const Array& labels,
                                   const Array& gradient) {
  const int64_t classes = logits.dim(-1);
  const FloatKernels& table = float_kernels(logits.dtype);
  check_classes(labels, classes);
  visit<kWideFloats>(logits.dtype, [&]<class T>(T) {
    for_each_group(labels.size, classes, [&](int64_t first, int64_t count) {
      T* const rows = gradient.data<T>() + first * classes;
      table.softmax(logits.at(first * classes), rows, count, classes);
      for (int64_t i = 0; i < count; ++i) rows[i * classes + labels.index_at(first + i)] -= 1;
      for (int64_t i = 0; i < count; ++i) {
        table.multiply(rows + i * classes, upstream.at(first + i), rows + i * classes, classes,
                       Repeat::kSecond);
      }
    });
  });
}

}  // namespace tapeflow
