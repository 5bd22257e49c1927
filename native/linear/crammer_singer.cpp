#include "linear/crammer_singer.hpp"

#include <algorithm>
#include <iterator>
#include <numeric>
#include <random>
#include <span>

#include "support/simd.hpp"

namespace wm {
namespace {

using Classes = std::span<const std::uint32_t>;

// Passes end when their share of the duality gap has fallen this far.
constexpr double settled = 0.03;
constexpr size_t rows_between_checkpoints = 256;

// Projects one row's duals. `own` is the place of its class, or `count` if that is not among them
// and its dual stays at the cost.
void project(double* unprojected, double* duals, size_t count, size_t own, double cost) {
  const auto bound = [&](size_t k) { return k == own ? cost : 0.0; };
  const double total = own < count ? 0 : -cost;
  // Most rows lie safely within their own class.
  if (own < count && std::min_element(unprojected, unprojected + count) == unprojected + own) {
    const double least = unprojected[own];
    for (size_t k = 0; k < count; ++k) unprojected[k] -= least, duals[k] = 0;
    return;
  }
  // Newton's method on the shift, from the side where the free duals only become fewer.
  double shift = std::numeric_limits<double>::infinity();
  for (size_t k = 0; k < count; ++k) shift = std::min(shift, unprojected[k] + (cost - bound(k)));
  for (size_t before = count + 1;;) {
    size_t free = 0;
    double sum = -total;
    for (size_t k = 0; k < count; ++k) {
      const bool is_free = unprojected[k] - shift < bound(k);
      free += is_free;
      sum += is_free ? unprojected[k] : bound(k);
    }
    if (free == 0 || free >= before) break;
    before = free;
    shift = sum / double(free);
  }
  double others = 0;
  for (size_t k = 0; k < count; ++k) {
    unprojected[k] -= shift;
    duals[k] = std::min(unprojected[k], bound(k));
    others += k == own ? 0 : duals[k];
  }
  if (own < count && duals[own] < cost) duals[own] = std::min(-others, cost);
}

double length_of(const DenseView& rows, size_t) { return double(rows.columns); }
double length_of(const CsrView& rows, size_t i) {
  return double(rows.starts[i + 1] - rows.starts[i]);
}

void add_scores(const DenseView& rows, size_t i, const double* weights, size_t, Classes classes,
                double* scores) {
  const size_t width = rows.columns;
  for (size_t k = 0; k < classes.size(); ++k)
    scores[k] += dot(rows.values + i * width, weights + classes[k] * width, width);
}

void add_scores(const CsrView& rows, size_t i, const double* weights, size_t stride,
                Classes classes, double* __restrict scores) {
  const std::int64_t first = rows.starts[i], last = rows.starts[i + 1];
  for (std::int64_t at = first; at < last; ++at) {
    const double value = rows.values[at], *line = weights + size_t(rows.columns[at]) * stride;
    const double* coming = weights + size_t(rows.columns[std::min(at + 12, last - 1)]) * stride;
    if (classes.size() == stride) {
      for (size_t k = 0; k < stride; k += 8) __builtin_prefetch(coming + k);
      for (size_t k = 0; k < stride; ++k) scores[k] += value * line[k];
    } else {
      for (size_t k = 0; k < classes.size(); ++k) scores[k] += value * line[classes[k]];
    }
  }
}

void add_row(const DenseView& rows, size_t i, double* weights, size_t, size_t k, double factor) {
  const size_t width = rows.columns;
  for (size_t j = 0; j < width; ++j) weights[k * width + j] += factor * rows.values[i * width + j];
}

void add_row(const CsrView& rows, size_t i, double* weights, size_t stride, size_t k,
             double factor) {
  for (std::int64_t at = rows.starts[i]; at < rows.starts[i + 1]; ++at)
    weights[size_t(rows.columns[at]) * stride + k] += factor * rows.values[at];
}

template <class Rows>
class Ascent {
 public:
  Ascent(const Rows& rows, const double* square_norms, const ClassDuals& duals,
         const ClassModel& model)
      : rows_(rows),
        square_norms_(square_norms),
        duals_(duals),
        model_(model),
        scores_(duals.classes),
        wishes_(duals.classes),
        fresh_(duals.classes) {}

  // Optimises row i's duals for these classes, and returns its share of the gap before that.
  double visit(size_t i, Classes classes) {
    const size_t count = classes.size(), label = size_t(duals_.labels[i]);
    const size_t own = size_t(std::ranges::find(classes, label) - classes.begin());
    double* duals = duals_.values + i * duals_.classes;
    for (size_t k = 0; k < count; ++k) scores_[k] = model_.intercepts[classes[k]] + (k != own);
    add_scores(rows_, i, model_.weights, duals_.classes, classes, scores_.data());
    work += double(count) * (length_of(rows_, i) + overhead);

    top_ = *std::max_element(scores_.data(), scores_.data() + count);
    const double cost = duals_.costs[i];
    double gap = 0;
    for (size_t k = 0; k < count; ++k)
      gap += ((k == own ? cost : 0) - duals[classes[k]]) * (top_ - scores_[k]);
    if (!(gap > 0)) return 0;

    // A row of zeros has no curvature, and any long step takes it to its bounds.
    const double reach = 1 / std::max(square_norms_[i] + model_.constant_square, 1e-6 / cost);
    for (size_t k = 0; k < count; ++k) wishes_[k] = duals[classes[k]] + (top_ - scores_[k]) * reach;
    project(wishes_.data(), fresh_.data(), count, own, cost);
    for (size_t k = 0; k < count; ++k) {
      const double change = fresh_[k] - duals[classes[k]];
      if (change == 0) continue;
      duals[classes[k]] = fresh_[k];
      model_.intercepts[classes[k]] += change * model_.constant_square;
      add_row(rows_, i, model_.weights, duals_.classes, classes[k], change);
      work += length_of(rows_, i);
    }
    return gap;
  }

  // After a visit to all of row i's classes: whether k is free, or within `reach` of becoming so.
  bool is_active(size_t i, size_t k, double reach) const {
    return duals_.values[i * duals_.classes + k] < duals_.bound(i, k) || scores_[k] > top_ - reach;
  }

  double work = 0;

 private:
  static constexpr double overhead = 16;
  const Rows& rows_;
  const double* square_norms_;
  const ClassDuals& duals_;
  const ClassModel& model_;
  std::vector<double> scores_, wishes_, fresh_;
  double top_ = 0;
};

// std::shuffle differs between standard libraries.
template <class T>
void shuffle(std::vector<T>& items, std::minstd_rand& random) {
  for (size_t left = items.size(); left > 1; --left)
    std::swap(items[left - 1], items[random() % left]);
}

}  // namespace

void project_duals(Workers& workers, const ClassDuals& duals, double* unprojected) {
  const size_t classes = duals.classes;
  workers.for_ranges(duals.rows, 10 * double(classes), [&](size_t first, size_t last, Workers&) {
    for (size_t i = first; i < last; ++i)
      project(unprojected + i * classes, duals.values + i * classes, classes,
              size_t(duals.labels[i]), duals.costs[i]);
  });
}

template <class Rows>
double sweep_duals(Workers& workers, const Rows& rows, const double* square_norms,
                   const ClassDuals& duals, const ClassModel& model, double most_work,
                   unsigned seed) {
  constexpr double near = 0.1;  // of the margin
  struct ActiveRow {
    size_t row, first, count;
    double gap;
  };
  Ascent<Rows> ascent(rows, square_norms, duals, model);
  std::minstd_rand random(seed);
  std::vector<size_t> order(duals.rows);
  std::vector<std::uint32_t> all(duals.classes), chosen;
  std::iota(order.begin(), order.end(), size_t{0});
  std::iota(all.begin(), all.end(), 0u);
  shuffle(order, random);

  std::vector<ActiveRow> active_rows;
  double first_gap = 0;
  size_t visits = 0;
  for (const size_t i : order) {
    if (++visits % rows_between_checkpoints == 0) workers.checkpoint();
    first_gap += ascent.visit(i, all);
    const size_t first = chosen.size();
    for (const std::uint32_t k : all)
      if (ascent.is_active(i, k, near)) chosen.push_back(k);
    if (chosen.size() > first + 1) active_rows.push_back({i, first, chosen.size() - first, 0});
  }

  const auto pass = [&](std::vector<ActiveRow>& list) {
    shuffle(list, random);
    double gap = 0;
    for (ActiveRow& active : list) {
      if (++visits % rows_between_checkpoints == 0) workers.checkpoint();
      gap += active.gap = ascent.visit(active.row, {chosen.data() + active.first, active.count});
    }
    return gap;
  };
  const double unit = ascent.work;
  while (ascent.work < most_work * unit) {
    const double before = ascent.work, gap = pass(active_rows);
    if (!(gap > settled * first_gap)) break;
    // A few rows often hold most of the gap, such as near copies with different classes. They get
    // as much work again.
    std::vector<ActiveRow> hard;
    std::ranges::copy_if(active_rows, std::back_inserter(hard), [&](const ActiveRow& active) {
      return active.gap * double(active_rows.size()) > 4 * gap;
    });
    const double until = 2 * ascent.work - before;
    while (ascent.work < until && pass(hard) > settled * gap) continue;
  }
  return ascent.work / unit;
}

template double sweep_duals(Workers&, const DenseView&, const double*, const ClassDuals&,
                            const ClassModel&, double, unsigned);
template double sweep_duals(Workers&, const CsrView&, const double*, const ClassDuals&,
                            const ClassModel&, double, unsigned);

}  // namespace wm
