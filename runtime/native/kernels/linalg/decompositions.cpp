// Householder reflections reduce the matrix to a band, and shifted QR steps of Givens rotations
// make that diagonal.
#include "kernels/linalg/decompositions.h"

#include <limits>
#include <vector>

#include "core/error.h"

namespace tapeflow::linalg {
namespace {

constexpr double kEpsilon = std::numeric_limits<double>::epsilon();
constexpr double kNan = std::numeric_limits<double>::quiet_NaN();
constexpr int kMostStepsPerValue = 100;

// The reflection I - tau v v' on the indices from `first` on, which maps a vector to (beta, 0,
// ...).
class Reflection {
 public:
  Reflection(const double* x, int64_t stride, int64_t first, int64_t end)
      : first_(first), v_(end - first) {
    for (int64_t i = first; i < end; ++i) v_[i - first] = x[i * stride];
    const double head = v_[0], tail = dot(v_.data() + 1, v_.data() + 1, length() - 1);
    if (tail < std::numeric_limits<double>::min()) return;
    const double beta = -std::copysign(std::sqrt(head * head + tail), head);
    tau_ = (beta - head) / beta;
    scale(1 / (head - beta), v_.data(), length());
    v_[0] = 1;
  }

  void apply_left(const Matrix& a, int64_t first_column) const {
    const int64_t count = a.columns - first_column;
    if (tau_ == 0 || count <= 0) return;
    std::vector<double> sums(count);
    for (int64_t i = 0; i < length(); ++i)
      add_scaled(v_[i], a[first_ + i] + first_column, sums.data(), count);
    for (int64_t i = 0; i < length(); ++i)
      add_scaled(-tau_ * v_[i], sums.data(), a[first_ + i] + first_column, count);
  }

  void apply_right(const Matrix& a, int64_t first_row) const {
    if (tau_ == 0) return;
    for (int64_t r = first_row; r < a.rows; ++r) {
      add_scaled(-tau_ * dot(a[r] + first_, v_.data(), length()), v_.data(), a[r] + first_,
                 length());
    }
  }

  int64_t first() const { return first_; }

 private:
  int64_t length() const { return static_cast<int64_t>(v_.size()); }

  int64_t first_;
  std::vector<double> v_;
  double tau_ = 0;
};

// Sets `q` to the first columns of the product of the reflections.
void accumulate(const std::vector<Reflection>& reflections, const Matrix& q) {
  q.set_identity();
  for (auto h = reflections.rbegin(); h != reflections.rend(); ++h) h->apply_left(q, h->first());
}

// An orthogonal factor, held transposed so that rotations work on rows. It may have no columns.
class Basis {
 public:
  Basis(const std::vector<Reflection>& reflections, const Matrix& result)
      : result_(result), rows_(result.columns, result.rows) {
    accumulate(reflections, result);
    rows_.copy_transpose_of(result);
  }

  void rotate(int64_t i, int64_t j, double c, double s) const {
    if (rows_.rows == 0) return;
    double* __restrict a = rows_[i], * __restrict b = rows_[j];
    for (int64_t k = 0; k < rows_.columns; ++k) {
      const double rotated = c * a[k] + s * b[k];
      b[k] = c * b[k] - s * a[k];
      a[k] = rotated;
    }
  }
  void negate(int64_t i) const {
    if (rows_.rows > 0) scale(-1, rows_[i], rows_.columns);
  }
  void swap(int64_t i, int64_t j) const {
    if (rows_.rows > 0) rows_.swap_rows(i, j);
  }
  void finish() const { result_.copy_transpose_of(rows_); }

 private:
  Matrix result_;
  Workspace rows_;
};

// The rotation that maps (x, y) to (r, 0).
struct Givens {
  Givens(double x, double y) : r(std::hypot(x, y)), c(r == 0 ? 1 : x / r), s(r == 0 ? 0 : y / r) {}
  double r, c, s;
};

// The eigenvalue of [[a, b], [b, c]] that is nearer to c.
double wilkinson_shift(double a, double b, double c) {
  const double half_gap = (a - c) / 2;
  return b == 0 ? c : c - b * b / (half_gap + std::copysign(std::hypot(half_gap, b), half_gap));
}

// The diagonal and the one next to it.
struct Band {
  Band(const Matrix& a, double* diagonal) : n(a.columns), d(diagonal), e(n) {
    for (int64_t i = 0; i < n; ++i) {
      d[i] = a[i][i];
      e[i] = i + 1 < n ? a[i][i + 1] : 0;
      negligible = std::max(negligible, kEpsilon * (std::abs(d[i]) + std::abs(e[i])));
    }
  }

  // Calls `step(low, high)` on the last block that is not diagonal, until there is none.
  template <class Step>
  void diagonalize(const Step& step) {
    for (int64_t high = n - 1, steps = 0; high > 0;) {
      int64_t low = high;
      while (low > 0 && std::abs(e[low - 1]) > negligible) --low;
      if (low == high) {
        --high;
        continue;
      }
      require(++steps <= kMostStepsPerValue * n, "the decomposition did not converge");
      step(low, high);
    }
  }

  int64_t n;
  double* d;
  std::vector<double> e;
  double negligible = 0;
};

void tridiagonal_step(Band& band, int64_t low, int64_t high, const Basis& vectors) {
  double *d = band.d, *e = band.e.data();
  double x = d[low] - wilkinson_shift(d[high - 1], e[high - 1], d[high]), bulge = e[low];
  for (int64_t k = low; k < high; ++k) {
    const auto [r, c, s] = Givens(x, bulge);
    if (k > low) e[k - 1] = r;
    const double upper = d[k], side = e[k], lower = d[k + 1];
    d[k] = c * c * upper + 2 * c * s * side + s * s * lower;
    d[k + 1] = s * s * upper - 2 * c * s * side + c * c * lower;
    x = e[k] = c * s * (lower - upper) + (c * c - s * s) * side;
    bulge = s * e[k + 1];
    e[k + 1] *= c;
    vectors.rotate(k, k + 1, c, s);
  }
}

// With a zero on the diagonal, rotating its row away splits the block.
void clear_row(Band& band, int64_t row, int64_t high, const Basis& u) {
  band.d[row] = 0;
  double bulge = std::exchange(band.e[row], 0);
  for (int64_t k = row + 1; k <= high; ++k) {
    const auto [r, c, s] = Givens(band.d[k], bulge);
    band.d[k] = r;
    bulge = -s * band.e[k];
    band.e[k] *= c;
    u.rotate(k, row, c, s);
  }
}

void bidiagonal_step(Band& band, int64_t low, int64_t high, const Basis& u, const Basis& v) {
  double *d = band.d, *e = band.e.data();
  for (int64_t k = low; k < high; ++k) {
    if (std::abs(d[k]) <= band.negligible) return clear_row(band, k, high, u);
  }
  const double above = high - 1 > low ? e[high - 2] : 0, before = d[high - 1], side = e[high - 1];
  const double shift = wilkinson_shift(before * before + above * above, before * side,
                                       d[high] * d[high] + side * side);
  double x = d[low] * d[low] - shift, bulge = d[low] * e[low];
  for (int64_t k = low; k < high; ++k) {
    const Givens right(x, bulge);
    if (k > low) e[k - 1] = right.r;
    const double next_side = right.c * e[k] - right.s * d[k], next_diagonal = right.c * d[k + 1];
    const Givens left(right.c * d[k] + right.s * e[k], right.s * d[k + 1]);
    d[k] = left.r;
    x = e[k] = left.c * next_side + left.s * next_diagonal;
    d[k + 1] = left.c * next_diagonal - left.s * next_side;
    bulge = left.s * e[k + 1];
    e[k + 1] *= left.c;
    v.rotate(k, k + 1, right.c, right.s);
    u.rotate(k, k + 1, left.c, left.s);
  }
}

// Scales `a` by a power of two so that squares stay in range. Returns the factor that undoes it,
// which is NaN if a value is not finite.
double normalize(const Matrix& a) {
  double largest = 0;
  for (int64_t i = 0; i < a.size(); ++i) {
    if (!std::isfinite(a.data[i])) return kNan;
    largest = std::max(largest, std::abs(a.data[i]));
  }
  const double factor =
      largest < std::numeric_limits<double>::min() ? 1 : std::ldexp(1, std::ilogb(largest));
  for (int64_t i = 0; i < a.size(); ++i) a.data[i] /= factor;
  return factor;
}

void fill_nan(std::initializer_list<Matrix> results) {
  for (const Matrix& result : results) result.fill(kNan);
}

}  // namespace

void qr(const Matrix& a, const Matrix& q, const Matrix& r) {
  const Workspace work(a.rows, a.columns);
  work.copy_from(a);
  const double factor = normalize(work);
  if (std::isnan(factor)) return fill_nan({q, r});
  std::vector<Reflection> reflections;
  for (int64_t k = 0; k < std::min(a.rows, a.columns); ++k) {
    reflections.emplace_back(work.data + k, work.columns, k, work.rows).apply_left(work, k);
  }
  accumulate(reflections, q);
  for (int64_t i = 0; i < r.rows; ++i) {
    for (int64_t j = 0; j < r.columns; ++j) r[i][j] = j < i ? 0 : work[i][j] * factor;
  }
}

void svd(const Matrix& a, double* values, const Matrix& u, const Matrix& v) {
  const bool is_wide = a.rows < a.columns;
  const int64_t m = std::max(a.rows, a.columns), n = std::min(a.rows, a.columns);
  const Workspace work(m, n);
  is_wide ? work.copy_transpose_of(a) : work.copy_from(a);
  const double factor = normalize(work);
  if (std::isnan(factor)) return fill_nan({{values, 1, n}, u, v});
  std::vector<Reflection> of_columns, of_rows;
  for (int64_t k = 0; k < n; ++k) {
    of_columns.emplace_back(work.data + k, n, k, m).apply_left(work, k);
    if (k + 2 < n) of_rows.emplace_back(work[k], 1, k + 1, n).apply_right(work, k);
  }
  const Basis left(of_columns, is_wide ? v : u), right(of_rows, is_wide ? u : v);
  Band band(work, values);
  band.diagonalize(
      [&](int64_t low, int64_t high) { bidiagonal_step(band, low, high, left, right); });
  for (int64_t i = 0; i < n; ++i) {
    if (values[i] < 0) left.negate(i);
    values[i] = std::abs(values[i]) * factor;
  }
  for (int64_t i = 0; i < n; ++i) {
    const int64_t largest = std::max_element(values + i, values + n) - values;
    std::swap(values[i], values[largest]);
    left.swap(i, largest);
    right.swap(i, largest);
  }
  left.finish();
  right.finish();
}

void eigh(const Matrix& a, double* values, const Matrix& vectors) {
  const int64_t n = a.rows;
  const Workspace work(n, n);
  for (int64_t r = 0; r < n; ++r) {
    for (int64_t c = 0; c <= r; ++c) work[r][c] = work[c][r] = a[r][c];
  }
  const double factor = normalize(work);
  if (std::isnan(factor)) return fill_nan({{values, 1, n}, vectors});
  std::vector<Reflection> reflections;
  for (int64_t k = 0; k + 2 < n; ++k) {
    const Reflection& reflection = reflections.emplace_back(work[k], 1, k + 1, n);
    reflection.apply_right(work, k);
    reflection.apply_left(work, k + 1);
  }
  const Basis basis(reflections, vectors);
  Band band(work, values);
  band.diagonalize([&](int64_t low, int64_t high) { tridiagonal_step(band, low, high, basis); });
  for (int64_t i = 0; i < n; ++i) {
    const int64_t smallest = std::min_element(values + i, values + n) - values;
    std::swap(values[i], values[smallest]);
    basis.swap(i, smallest);
  }
  scale(factor, values, n);
  basis.finish();
}

}  // namespace tapeflow::linalg
