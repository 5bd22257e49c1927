#include <algorithm>
#include <cmath>
#include <numeric>
#include <random>

#include "linear/l1_lasso.hpp"

namespace wm::linear::l1 {
namespace {

struct Entry {
  double value;
  size_t row;
};

double breach(double weight, double slope, double penalty) {
  if (weight == 0) return std::abs(slope) - penalty;
  return std::abs(slope + std::copysign(penalty, weight));
}

}  // namespace

bool sweep_lasso(Workers& workers, const Lasso& lasso, const CsrView& columns,
                 const double* curvatures, size_t rows, double tol, double most_work) {
  // √D X, without the rows that have no curvature.
  std::vector<double> roots(rows), image(rows), diagonal(lasso.size);
  std::transform(curvatures, curvatures + rows, roots.begin(),
                 [](double curvature) { return std::sqrt(curvature); });
  std::vector<Entry> entries(size_t(columns.starts[lasso.size]) + 1);
  std::vector<size_t> starts(lasso.size + 1);
  for (size_t j = 0, kept = 0; j < lasso.size; starts[++j] = kept) {
    for (std::int64_t at = columns.starts[j]; at < columns.starts[j + 1]; ++at) {
      const size_t row = size_t(columns.columns[at]);
      const double value = roots[row] * columns.values[at];
      entries[kept] = {value, row};
      kept += value != 0;
      diagonal[j] += value * value;
    }
  }

  std::fill_n(lasso.step, lasso.size, 0.0);
  std::vector<size_t> order(lasso.size);
  std::iota(order.begin(), order.end(), size_t{0});
  std::minstd_rand random;
  size_t live = lasso.size;
  for (double work = 0; work < most_work;) {
    workers.checkpoint();
    const bool saw_all = live == lasso.size;
    double worst = 0;
    for (size_t place = 0; place < live;) {
      std::swap(order[place], order[place + random() % (live - place)]);
      const size_t j = order[place];
      const Entry *first = entries.data() + starts[j], *last = entries.data() + starts[j + 1];
      work += double(last - first + 8);
      double slope = lasso.gradient[j];
      for (const Entry* e = first; e != last; ++e) slope += e->value * image[e->row];
      const double weight = lasso.weights[j] + lasso.step[j], penalty = lasso.penalties[j];
      const double found = breach(weight, slope, penalty);
      if (weight == 0 && found <= 0) {
        std::swap(order[place], order[--live]);
        continue;
      }
      ++place;
      worst = std::max(worst, found);
      const double pull = diagonal[j] * weight - slope;
      const double step =
          std::abs(pull) <= penalty || diagonal[j] == 0
              ? -lasso.weights[j]
              : lasso.step[j] - (slope + std::copysign(penalty, pull)) / diagonal[j];
      const double change = step - lasso.step[j];
      lasso.step[j] = step;
      for (const Entry* e = first; e != last; ++e) image[e->row] += change * e->value;
    }
    if (worst > tol) continue;
    if (saw_all) return true;
    live = lasso.size;
  }
  return false;
}

}  // namespace wm::linear::l1
