#pragma once

#include "kernels/linalg/matrix.h"

namespace tapeflow::linalg {

// x = inverse(a) b, by elimination with partial pivoting. Fails if a is singular.
void solve(const Matrix& a, const Matrix& b, const Matrix& x);
// Reads one triangle of a.
void solve_triangular(const Matrix& a, bool lower, const Matrix& b, const Matrix& x);

double determinant(const Matrix& a);
void log_determinant(const Matrix& a, double& sign, double& log_magnitude);

// Reads the lower triangle of a. If a is not positive definite, the factor's triangle is NaN.
void cholesky(const Matrix& a, const Matrix& factor);

}  // namespace tapeflow::linalg
