#include "kernels/polygamma.h"

#include <cmath>
#include <limits>

namespace tapeflow {
namespace {

constexpr double kNan = std::numeric_limits<double>::quiet_NaN();
constexpr double kEvenBernoulli[] = {1.0 / 6,  -1.0 / 30,     1.0 / 42, -1.0 / 30,
                                     5.0 / 66, -691.0 / 2730, 7.0 / 6};

// The Hurwitz zeta function of n + 1 for x > 0, by Euler-Maclaurin summation. At n = 0, where it
// diverges, this is its finite part: minus digamma.
double zeta(int n, double x) {
  double sum = 0;
  for (; x < 15 + 2 * n; ++x) sum += std::pow(x, -n - 1);
  const double power = std::pow(x, -n);
  sum += (n == 0 ? -std::log(x) : power / n) + power / (2 * x);
  double factor = power * (n + 1) / (2 * x * x);
  int k = 2;
  for (double bernoulli : kEvenBernoulli) {
    sum += bernoulli * factor;
    factor *= (n + k) * (n + k + 1.0) / ((k + 1) * (k + 2) * x * x);
    k += 2;
  }
  return sum;
}

}  // namespace

double polygamma(double order, double x) {
  if (!(order >= 0 && order <= 170) || order != std::floor(order)) return kNan;
  const int n = static_cast<int>(order);
  const double parity = n % 2 ? -1 : 1, scale = -parity * std::tgamma(n + 1);
  if (x > 0) return scale * zeta(n, x);
  if (x == 0) return -parity * std::numeric_limits<double>::infinity();
  const double fraction = x - std::floor(x);
  if (!(fraction > 0))
    return n % 2 && fraction == 0 ? std::numeric_limits<double>::infinity() : kNan;
  // The reflection formula. Its cotangent has period 1, so the same formula gives it at `fraction`.
  return scale * (parity * (zeta(n, 1 - x) - zeta(n, 1 - fraction)) + zeta(n, fraction));
}

}  // namespace tapeflow
