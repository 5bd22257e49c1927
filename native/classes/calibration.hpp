// Probabilities for one pair of classes: which rows its folds hold out, and its sigmoid.
// _solver/calibration.py solves the folds in between.
#pragma once

#include "support/memory.hpp"

namespace wm {

// The probability is expit(slope * score + offset).
struct Sigmoid {
  double slope, offset;
};

// Platt scaling: the least weighted log loss with a positive slope. Targets lie within (0, 1).
Sigmoid fit_sigmoid(std::vector<double> scores, const double* targets, const double* weights);

// Borrowed arrays, `size` long, with the rows of the first class before those of the second.
struct SolvedPair {
  // Of a row that takes no part in the folds.
  static constexpr std::int8_t no_fold = -1;

  size_t size;
  const double* targets;  // +1 and -1
  const double* values;   // of the whole model

  // Sets each row's fold, by the order of its random key, and returns how many folds to solve.
  size_t deal(const double* beta, const double* low, const double* high, const double* keys,
              size_t classes, std::int8_t* folds) const;

  // `scores` are held-out ones for the first `solved` folds. `counts` are the rows' sample weights,
  // of which `unit` is one copy's.
  Sigmoid sigmoid(const double* scores, const double* counts, double unit, const std::int8_t* folds,
                  size_t solved) const;
};

}  // namespace wm
