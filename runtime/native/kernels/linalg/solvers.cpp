#include "kernels/linalg/solvers.h"

#include <limits>

#include "core/error.h"

namespace tapeflow::linalg {
namespace {

// Makes `a` upper triangular and does the same to the rows of `b`. Returns the sign of the
// permutation, or 0 if a column had no pivot.
double eliminate(const Matrix& a, const Matrix& b) {
  const int64_t n = a.rows;
  double sign = 1;
  for (int64_t k = 0; k < n; ++k) {
    int64_t pivot = k;
    for (int64_t r = k + 1; r < n; ++r) {
      if (std::abs(a[r][k]) > std::abs(a[pivot][k]) || std::isnan(a[r][k])) pivot = r;
    }
    if (a[pivot][k] == 0) return 0;
    if (pivot != k) sign = -sign;
    a.swap_rows(k, pivot);
    b.swap_rows(k, pivot);
    for (int64_t r = k + 1; r < n; ++r) {
      const double factor = -a[r][k] / a[k][k];
      add_scaled(factor, a[k] + k + 1, a[r] + k + 1, n - k - 1);
      add_scaled(factor, b[k], b[r], b.columns);
    }
  }
  return sign;
}

void substitute(const Matrix& a, bool lower, const Matrix& x) {
  const int64_t n = a.rows;
  for (int64_t step = 0; step < n; ++step) {
    const int64_t r = lower ? step : n - 1 - step;
    for (int64_t k = lower ? 0 : r + 1; k < (lower ? r : n); ++k)
      add_scaled(-a[r][k], x[k], x[r], x.columns);
    for (int64_t c = 0; c < x.columns; ++c) x[r][c] /= a[r][r];
  }
}

// Calls `visit` on each pivot of a, and returns what `eliminate` does.
template <class Visit>
double visit_pivots(const Matrix& a, const Visit& visit) {
  const Workspace upper(a.rows, a.rows);
  upper.copy_from(a);
  const double sign = eliminate(upper, {upper.data, a.rows, 0});
  for (int64_t i = 0; i < a.rows; ++i) visit(upper[i][i]);
  return sign;
}

}  // namespace

void solve(const Matrix& a, const Matrix& b, const Matrix& x) {
  const Workspace upper(a.rows, a.rows);
  upper.copy_from(a);
  x.copy_from(b);
  require(eliminate(upper, x) != 0, "the matrix is singular");
  substitute(upper, false, x);
}

void solve_triangular(const Matrix& a, bool lower, const Matrix& b, const Matrix& x) {
  x.copy_from(b);
  substitute(a, lower, x);
}

double determinant(const Matrix& a) {
  // The exponent is kept apart, so that only a result out of range overflows.
  double mantissa = 1;
  int exponent = 0;
  const double sign = visit_pivots(a, [&](double pivot) {
    int shift = 0;
    mantissa = std::frexp(mantissa * pivot, &shift);
    if (std::isfinite(mantissa)) exponent += shift;
  });
  return sign == 0 ? 0 : sign * std::ldexp(mantissa, exponent);
}

void log_determinant(const Matrix& a, double& sign, double& log_magnitude) {
  double pivots_sign = 1;
  log_magnitude = 0;
  sign = visit_pivots(a, [&](double pivot) {
    pivots_sign *= std::isnan(pivot) ? pivot : std::copysign(1, pivot);
    log_magnitude += std::log(std::abs(pivot));
  });
  if (sign != 0) sign *= pivots_sign;
}

void cholesky(const Matrix& a, const Matrix& factor) {
  factor.fill(0);
  for (int64_t r = 0; r < a.rows; ++r) {
    for (int64_t c = 0; c < r; ++c)
      factor[r][c] = (a[r][c] - dot(factor[r], factor[c], c)) / factor[c][c];
    const double square = a[r][r] - dot(factor[r], factor[r], r);
    if (!(square > 0)) {
      for (int64_t i = 0; i < a.rows; ++i)
        std::fill_n(factor[i], i + 1, std::numeric_limits<double>::quiet_NaN());
      return;
    }
    factor[r][r] = std::sqrt(square);
  }
}

}  // namespace tapeflow::linalg
