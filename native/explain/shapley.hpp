// Shapley values of the functions k(., v), for kernels that are a function of a sum over players.
//
// Player j adds a_j to the sum if it takes the row's value, and b_j if it keeps a background
// row's. Its Shapley value is the integral, over t from 0 to 1, of the change that it is expected
// to make when each of the others takes the row's value with probability t (Owen, 1972).
#pragma once

#include "support/thread_pool.hpp"

namespace wm {

// The terms are (rows, layers, players, vectors), with a sum for each layer. `out` is (rows,
// players, vectors), and gets the total over the background rows.
struct Games {
  const double *rows, *background;
  double* out;
  size_t row_count, background_count, layers, players, vectors;
};

// A Gauss-Legendre rule on [0, 1].
struct Rule {
  std::span<const double> nodes, weights;
};

// k = sum of weights[m] exp(-rates[m] sum), times exp(-sum) of a second layer if there is one. No
// term is negative, and the rates rise. Each integral takes the first of the rules whose error is
// sure to be under `tolerance`, or else the last.
void shapley_of_exponentials(Workers&, const Games&, std::span<const double> rates,
                             std::span<const double> weights, std::span<const Rule> rules,
                             double tolerance);

// k = (offset + sum)^degree. Both tables are (nodes, degree), for k from 1 to the degree: the k-th
// cumulant of a coin that shows 1 with probability t, over (k - 1)!, and its derivative in t, times
// the node's weight and degree! / k!.
void shapley_of_power(Workers&, const Games&, double offset, size_t degree,
                      std::span<const double> cumulants, std::span<const double> slopes);

}  // namespace wm
