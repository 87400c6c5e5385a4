// Orthogonal decompositions. The sizes of the results choose between the full and the thin form.
// A matrix with a value that is not finite gives NaN throughout.
#pragma once

#include "kernels/linalg/matrix.h"

namespace tapeflow::linalg {

void qr(const Matrix& a, const Matrix& q, const Matrix& r);

// a = u diag(values) v', with the values descending. For values alone, u and v have no columns.
void svd(const Matrix& a, double* values, const Matrix& u, const Matrix& v);

// Reads the lower triangle of a. Values ascend; for values alone, `vectors` has no columns.
void eigh(const Matrix& a, double* values, const Matrix& vectors);

}  // namespace tapeflow::linalg
