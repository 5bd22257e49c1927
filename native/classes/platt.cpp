// Newton's method for the two parameters of a sigmoid, on scores that are standardised first.
#include <algorithm>
#include <cmath>
#include <numeric>

#include "classes/calibration.hpp"
#include "support/simd.hpp"

namespace wm {
namespace {

// In logits for each standard deviation of the scores. Above zero, so that their order survives.
constexpr double least_slope = 1e-3;
// Scores that differ by less are taken for equal: the margin is 1, and this much may be rounding.
constexpr double least_spread = 1e-9;
// The share of the log loss that a further step must promise to save.
constexpr double worth_a_step = 1e-5;
constexpr int most_passes = 100;

struct LogLoss {
  std::vector<double> scores, shares;
  // The targets enter only by their means, with and without the scores as factors.
  double agreement = 0, rate = 0;

  struct Step {
    double loss, promise;
    Sigmoid change;
  };

  Step newton_step(Sigmoid at) const {
    double loss = -agreement * at.slope - rate * at.offset, along = agreement, up = rate;
    double aa = 0, ab = 0, bb = 0;  // the Hessian
    for (size_t i = 0; i < scores.size(); ++i) {
      const double logit = std::max(at.slope * scores[i] + at.offset, -300.0);
      const double against = 1 + std::exp(-logit), expected = shares[i] / against;
      const double curvature = expected - expected / against;
      loss += shares[i] * (std::log(against) + logit);
      along -= expected * scores[i];
      up -= expected;
      aa += curvature * scores[i] * scores[i];
      ab += curvature * scores[i];
      bb += curvature;
    }
    const double ridge = 1e-10 * (aa + bb) + 1e-30;
    aa += ridge;
    bb += ridge;
    const double determinant = aa * bb - ab * ab;
    const double slope = (bb * along - ab * up) / determinant;
    const double offset = (aa * up - ab * along) / determinant;
    // Where nearly every probability is 0 or 1 there is no curvature, and a full step would fly
    // off.
    const double longest = 10 + std::max(std::abs(at.slope), std::abs(at.offset));
    const double length = longest / std::max({std::abs(slope), std::abs(offset), longest});
    return {loss, (slope * along + offset * up) / 2, {length * slope, length * offset}};
  }

  // A step that raises the loss is shortened.
  Sigmoid minimum(Sigmoid trial) const {
    Sigmoid best = trial;
    double least = std::numeric_limits<double>::infinity();
    for (int pass = 0; pass < most_passes; ++pass) {
      const auto [loss, promise, change] = newton_step(trial);
      if (!(loss <= least)) {
        trial = {(trial.slope + 2 * best.slope) / 3, (trial.offset + 2 * best.offset) / 3};
        continue;
      }
      best = trial;
      least = loss;
      trial = {trial.slope + change.slope, trial.offset + change.offset};
      if (promise <= worth_a_step * loss) return trial;
    }
    return best;
  }
};

}  // namespace

Sigmoid fit_sigmoid(std::vector<double> given, const double* targets, const double* weights) {
  const size_t size = given.size();
  LogLoss loss{std::move(given), {weights, weights + size}};
  auto& [scores, shares, agreement, rate] = loss;
  const double total = std::reduce(shares.begin(), shares.end());
  for (double& share : shares) share /= total;
  const double centre = dot(shares.data(), scores.data(), size);
  double square = 0;
  for (size_t i = 0; i < size; ++i) square += shares[i] * std::pow(scores[i] - centre, 2);
  const double spread = std::max(std::sqrt(square), least_spread);
  for (size_t i = 0; i < size; ++i) {
    scores[i] = (scores[i] - centre) / spread;
    agreement += shares[i] * targets[i] * scores[i];
  }
  rate = std::clamp(dot(shares.data(), targets, size), 1e-15, 1 - 1e-15);

  // Discriminant analysis gives a start from which a few steps are enough.
  const double prior = std::log(rate / (1 - rate)), variance = rate * (1 - rate);
  const double within = std::max(variance - agreement * agreement, 0.1 * variance);
  const double slope = std::clamp(agreement / within, 0.0, 10.0);
  Sigmoid best = loss.minimum({slope, prior - slope * agreement * (1 - 2 * rate) / (2 * variance)});
  // The loss is convex, so where the best slope is too low the best allowed one is the least.
  if (!(best.slope > least_slope)) best = {least_slope, prior};
  return {best.slope / spread, best.offset - best.slope * centre / spread};
}

}  // namespace wm
