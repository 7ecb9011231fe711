#pragma once

#include <opencv2/core.hpp>

namespace splatkiln {

// Weighted linear least squares, by the normal equations.
template <int kUnknowns>
class LeastSquares {
 public:
  using Vector = cv::Vec<double, kUnknowns>;

  // Asks that row . x = target.
  void Add(const Vector& row, double target, double weight) {
    for (int i = 0; i < kUnknowns; ++i) {
      const double scaled = weight * row[i];
      for (int j = 0; j <= i; ++j) normal_(i, j) += scaled * row[j];
      right_[i] += scaled * target;
    }
  }
  // Asks that x[unknown] = target.
  void Pull(int unknown, double target, double weight) {
    normal_(unknown, unknown) += weight;
    right_[unknown] += weight * target;
  }
  // Zero if what was asked leaves x open.
  Vector Solve() {
    cv::completeSymm(normal_, /*lowerToUpper=*/true);
    return normal_.solve(right_, cv::DECOMP_CHOLESKY);
  }

 private:
  cv::Matx<double, kUnknowns, kUnknowns> normal_;
  Vector right_;
};

}  // namespace splatkiln
