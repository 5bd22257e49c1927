// The L-BFGS inverse of a Hessian, built from the products that earlier solves made with it.
//
// As a preconditioner, it spares conjugate gradients from finding the same large eigenvalues again
// (Morales and Nocedal, 2000). The Hessian is the identity plus a part that may change its scale.
#pragma once

#include "linear/design.hpp"

namespace wm {

class QuasiNewton {
 public:
  size_t size() const { return pairs_.size(); }

  // Notes that the part, at this scale, took `direction` to `image`. It counts after a rescale.
  void add(Vector direction, Vector image, double scale) {
    if (!(dot(direction, image) > 0)) return;
    for (double& entry : image) entry /= scale;
    pairs_.push_back({std::move(direction), std::move(image)});
  }

  void rescale(double scale, const Vector& diagonal) {
    scale_ = scale;
    curvatures_.clear();
    // The diagonal is scaled to the flattest direction seen, since the steep ones have their pairs.
    flattest_ = std::numeric_limits<double>::infinity();
    for (const auto& [direction, image] : pairs_) {
      curvatures_.push_back(dot(direction, direction) + scale * dot(direction, image));
      double expected = 0;
      for (size_t k = 0; k < diagonal.size(); ++k)
        expected += diagonal[k] * direction[k] * direction[k];
      flattest_ = std::min(flattest_, curvatures_.back() / expected);
    }
    if (pairs_.empty()) flattest_ = 1;
  }

  Vector inverse_times(Vector given, const Vector& diagonal) const {
    Vector shares(curvatures_.size());
    for (size_t k = shares.size(); k-- > 0;) {
      shares[k] = dot(pairs_[k].direction, given) / curvatures_[k];
      add_scaled(given, -shares[k], pairs_[k].direction);
      add_scaled(given, -shares[k] * scale_, pairs_[k].image);
    }
    for (size_t k = 0; k < given.size(); ++k) given[k] /= flattest_ * diagonal[k];
    for (size_t k = 0; k < shares.size(); ++k) {
      const auto& [direction, image] = pairs_[k];
      const double back = (dot(direction, given) + scale_ * dot(image, given)) / curvatures_[k];
      add_scaled(given, shares[k] - back, direction);
    }
    return given;
  }

 private:
  struct Pair {
    Vector direction, image;
  };
  std::vector<Pair> pairs_;
  Vector curvatures_;  // along the directions that count
  double scale_ = 1, flattest_ = 1;
};

}  // namespace wm
