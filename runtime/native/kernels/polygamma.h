#pragma once

namespace tapeflow {

// The derivative of lgamma of order `order + 1`. NaN unless the order is a whole number up to 170.
double polygamma(double order, double x);

}  // namespace tapeflow
