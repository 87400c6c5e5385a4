// Primitives on the last two axes of stacks of matrices.
#include "core/thread_pool.h"
#include "kernels/linalg/decompositions.h"
#include "kernels/linalg/solvers.h"
#include "kernels/matmul.h"
#include "ops/epilogue.h"
#include "ops/families.h"

namespace tapeflow {
namespace {

Dims batch_of(const Array& x) {
  require(x.rank() >= 2, "expected a matrix or a stack of them, not shape ", x.shape);
  return x.shape.slice(0, x.rank() - 2);
}

// Declares a result that has `tail` in place of the first operand's last two dimensions.
void declare_each(Call& call, const Dims& tail) {
  Dims shape = batch_of(call.in(0));
  shape.append(tail);
  call.declare(call.in(0).dtype, shape);
}

int64_t square_size(const Array& x) {
  require(x.rank() >= 2 && x.dim(-1) == x.dim(-2), "expected square matrices, not shape ", x.shape);
  return x.dim(-1);
}

linalg::Matrix matrix(const Array& x, int64_t index) {
  return {x.data<double>() + index * x.dim(-2) * x.dim(-1), x.dim(-2), x.dim(-1)};
}

double* vector(const Array& x, int64_t index) { return x.data<double>() + index * x.dim(-1); }

// Makes a kernel of one that works on the matrices at one index of the stacks.
template <void (*Kernel)(Call&, int64_t)>
void each_matrix(Call& call) {
  const Array& a = call.in(0);
  const int64_t cost =
      std::min<int64_t>(a.dim(-1) * a.dim(-2), 1 << 15) * std::min<int64_t>(a.dim(-1), 1 << 15) +
      64;
  parallel_for(product(batch_of(a)), grain_for(cost), [&](int64_t first, int64_t last) {
    for (int64_t i = first; i < last; ++i) Kernel(call, i);
  });
}

void declare_product(Call& call, bool transpose_a, bool transpose_b) {
  const Array &a = call.in(0), &b = call.in(1);
  if (a.rank() < 2 || b.rank() < 2) {
    fail(ErrorKind::kValue,
         "both operands must have at least two dimensions; for a vector, use tf.linalg.matvec");
  }
  const int64_t a_depth = a.dim(transpose_a ? -2 : -1), b_depth = b.dim(transpose_b ? -1 : -2);
  require(a_depth == b_depth, "the inner sizes ", a_depth, " and ", b_depth, " differ");
  Dims shape = a.rank() + b.rank() == 4 ? Dims() : broadcast_shapes(batch_of(a), batch_of(b));
  shape.push_back(a.dim(transpose_a ? -1 : -2));
  shape.push_back(b.dim(transpose_b ? -2 : -1));
  call.declare(a.dtype, shape);
}

void matmul_rule(Call& call) { declare_product(call, call.attributes[0], call.attributes[1]); }

void matmul_kernel(Call& call) {
  matmul(call.in(0), call.attributes[0], call.in(1), call.attributes[1], call.out());
}

void fused_matmul_rule(Call& call) {
  const Dims flags = product_attributes(call);
  require(flags.size() == 2, "expected a flag for each factor");
  declare_product(call, flags[0], flags[1]);
  check_epilogue(call, call.out());
}

void fused_matmul_kernel(Call& call) {
  const Dims flags = product_attributes(call);
  const FusedEpilogue epilogue(call, call.out());
  matmul(call.in(0), flags[0], call.in(1), flags[1], call.out(), epilogue.get());
}

void solve_rule(Call& call) {
  const Array &a = call.in(0), &b = call.in(1);
  const int64_t n = square_size(a);
  require(batch_of(a) == batch_of(b) && b.dim(-2) == n, "a right-hand side of shape ", b.shape,
          " does not fit a matrix of shape ", a.shape);
  call.declare(b.dtype, b.shape);
}

void solve(Call& call, int64_t i) {
  linalg::solve(matrix(call.in(0), i), matrix(call.in(1), i), matrix(call.out(), i));
}

void triangular_solve(Call& call, int64_t i) {
  linalg::solve_triangular(matrix(call.in(0), i), call.attributes[0], matrix(call.in(1), i),
                           matrix(call.out(), i));
}

void det_rule(Call& call) {
  square_size(call.in(0));
  declare_each(call, {});
}

void det(Call& call, int64_t i) {
  call.out().data<double>()[i] = linalg::determinant(matrix(call.in(0), i));
}

void slogdet_rule(Call& call) {
  det_rule(call);
  declare_each(call, {});
}

void slogdet(Call& call, int64_t i) {
  linalg::log_determinant(matrix(call.in(0), i), call.out(0).data<double>()[i],
                          call.out(1).data<double>()[i]);
}

void cholesky_rule(Call& call) {
  square_size(call.in(0));
  like_first_operand(call);
}

void cholesky(Call& call, int64_t i) {
  linalg::cholesky(matrix(call.in(0), i), matrix(call.out(), i));
}

void qr_rule(Call& call) {
  batch_of(call.in(0));
  const int64_t m = call.in(0).dim(-2), n = call.in(0).dim(-1),
                k = call.attributes[0] ? m : std::min(m, n);
  declare_each(call, {m, k});
  declare_each(call, {k, n});
}

void qr(Call& call, int64_t i) {
  linalg::qr(matrix(call.in(0), i), matrix(call.out(0), i), matrix(call.out(1), i));
}

// Vectors that are not asked for have no columns.
void svd_rule(Call& call) {
  batch_of(call.in(0));
  const int64_t m = call.in(0).dim(-2), n = call.in(0).dim(-1), k = std::min(m, n);
  const bool has_vectors = call.attributes[0], is_full = call.attributes[1];
  declare_each(call, {k});
  for (int64_t rows : {m, n}) declare_each(call, {rows, !has_vectors ? 0 : is_full ? rows : k});
}

void svd(Call& call, int64_t i) {
  linalg::svd(matrix(call.in(0), i), vector(call.out(0), i), matrix(call.out(1), i),
              matrix(call.out(2), i));
}

void eigh_rule(Call& call) {
  const int64_t n = square_size(call.in(0));
  declare_each(call, {n});
  declare_each(call, {n, call.attributes[0] ? n : 0});
}

void eigh(Call& call, int64_t i) {
  linalg::eigh(matrix(call.in(0), i), vector(call.out(0), i), matrix(call.out(1), i));
}

constexpr DTypeSet kSolvable = kWideFloats | set_of(DType::kFloat16);

constexpr Definition kLinalgFamily[] = {
    {"matmul", "a b", "transpose_a transpose_b", kNumbers, matmul_rule, matmul_kernel,
     kWidensHalves | kBroadcasts},
    {"fused_matmul", "values*", "settings*", kWideFloats, fused_matmul_rule, fused_matmul_kernel},
    {"solve", "a b", "", kSolvable, solve_rule, each_matrix<solve>, kWidensFloats},
    {"triangular_solve", "a b", "lower", kSolvable, solve_rule, each_matrix<triangular_solve>,
     kWidensFloats},
    {"det", "a", "", kSolvable, det_rule, each_matrix<det>, kWidensFloats},
    {"slogdet", "a", "", kSolvable, slogdet_rule, each_matrix<slogdet>, kWidensFloats},
    {"cholesky", "a", "", kSolvable, cholesky_rule, each_matrix<cholesky>, kWidensFloats},
    {"qr", "a", "full", kSolvable, qr_rule, each_matrix<qr>, kWidensFloats},
    {"svd", "a", "has_vectors full", kSolvable, svd_rule, each_matrix<svd>, kWidensFloats},
    {"eigh", "a", "has_vectors", kSolvable, eigh_rule, each_matrix<eigh>, kWidensFloats},
};

}  // namespace

Family linalg_family() { return kLinalgFamily; }

}  // namespace tapeflow
