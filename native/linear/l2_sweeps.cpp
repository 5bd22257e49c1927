// A few rows hold most of the error, such as near copies with different labels. So a sweep is
// followed by sweeps over the rows that gained most, and each of those by sweeps over fewer still.
#include "linear/l2_sweeps.hpp"

namespace wm::linear::l2 {
namespace {

constexpr double over_relaxation = 1.2;
// A row goes down a level if it gained this many times the mean, for its cost.
constexpr double outstanding = 1.5;

// Rows that come in no order cost more than they do in a pass.
double visit_cycles(const Design& design, double terms) {
  return 60 + 1.5 * design.row_cycles() * terms / design.mean_terms();
}

}  // namespace

double Sweeps::pass_cycles(const Design& design) {
  return 2 * double(design.size()) * visit_cycles(design, design.mean_terms());
}

Sweeps::Sweeps(const Problem& problem, const Solution& blank)
    : problem_(problem),
      duals_(problem.design.size()),
      sums_(problem.design.width()),
      multiplier_(blank.intercept) {
  const Design& design = problem.design;
  const auto size = double(design.size());
  double squares = 0, costs = 0;
  all_.reserve(design.size());
  for (size_t i = 0; i < design.size(); ++i) {
    all_.push_back({Index(i), float(visit_cycles(design, double(design.row(i).size + 1))), 0});
    squares += design.square(i);
    costs += problem.loss.costs[i];
  }
  scaled_cost_ = costs / size * (squares / size);
  // Small beside a row's own curvature, yet enough to move the intercept as far as it must go.
  const double slack = problem.loss.squared ? size / (2 * costs) : 0;
  const double reach = problem.loss.squared ? 0 : blank.primal / costs / costs;
  penalty_ = std::clamp(4 / size, 0.05, 1.0) * (squares / size + slack) + reach;
}

Sweeps::Estimate Sweeps::sweep_all(Workers& workers) {
  Estimate estimate{};
  const double before = cycles_;
  last_gain_ = sweep(workers, all_, &estimate);
  last_cycles_ = cycles_ - before;
  return estimate;
}

bool Sweeps::is_ill_conditioned() const {
  const auto support = std::ranges::count_if(duals_, [](double dual) { return dual != 0; });
  return scaled_cost_ > 100 && double(support) > 1.25 * double(problem_.design.width());
}

void Sweeps::revisit(Workers& workers) {
  Visits moved;
  std::ranges::copy_if(all_, std::back_inserter(moved), [](Visit each) { return each.gain > 0; });
  // The first few are short, since sweeps may yet be given up.
  revisits_ = std::min(revisits_ + 1, 4);
  descend(workers, std::move(moved), 0.1 * last_gain_, (revisits_ - 0.5) * last_cycles_);
}

void Sweeps::descend(Workers& workers, Visits visits, double least_gain, double cycles) {
  for (const double until = cycles_ + cycles; visits.size() > 1 && cycles_ < until;) {
    const double before = cycles_, gain = sweep(workers, visits);
    if (!(gain > least_gain)) return;
    double gains = 0, costs = 0;
    for (const Visit& each : visits) gains += each.gain, costs += each.cycles;
    const double bar = outstanding * gains / costs;
    Visits best;
    std::ranges::copy_if(visits, std::back_inserter(best),
                         [bar](Visit each) { return each.gain > bar * each.cycles; });
    descend(workers, std::move(best), gain / 2, cycles_ - before);
  }
}

double Sweeps::sweep(Workers& workers, Visits& visits, Estimate* estimate) {
  const auto& [design, loss, scaling] = problem_;
  // Not std::shuffle, whose order differs between standard libraries.
  for (size_t k = visits.size(); k > 1; --k) std::swap(visits[k - 1], visits[random_() * k >> 31]);
  double gain = 0, cycles = 0;
  for (size_t k = 0; k < visits.size(); ++k) {
    if (k % 1024 == 1023) workers.checkpoint();
    if (k + 6 < visits.size()) prefetch(size_t(visits[k + 2].row), size_t(visits[k + 6].row));
    Visit& visit = visits[k];
    const auto i = size_t(visit.row);
    const DesignRow row = design.row(i);
    const double old = duals_[i], cap = loss.cap(i), slack = loss.squared ? 0.5 / loss.costs[i] : 0;
    const double value = value_of(row);
    if (estimate) {
      const Loss::Terms terms = loss.at(i, value, old);
      estimate->primal += terms.loss + old * value / 2;
      estimate->gap += terms.gap;
    }
    const double curvature = std::max(design.square(i) + penalty_ + slack, 1e-100);
    const double step = over_relaxation / curvature, pushed = value + slack * old;
    duals_[i] = std::clamp(old + step * (loss.lower[i] - pushed), 0.0, cap) +
                std::clamp(old - step * (pushed - loss.upper[i]), -cap, 0.0);
    const double change = duals_[i] - old;
    gain += visit.gain = change * change * curvature;
    cycles += visit.cycles;
    if (change == 0) continue;
    row.add_to(sums_.data(), change);
    cycles += visit.cycles;
  }
  move_intercept();
  cycles_ += cycles;
  return gain / cycles;
}

// Rows come in no order, so each would wait for memory twice: for its place, and for its entries.
WM_INLINE void Sweeps::prefetch(size_t soon, size_t later) const {
  const auto& [design, loss, scaling] = problem_;
  design.row(soon).prefetch();
  design.prefetch_place(later);
  for (const double* each : {loss.lower, loss.upper, loss.costs, duals_.data()}) {
    __builtin_prefetch(each + later);
  }
}

void Sweeps::move_intercept() {
  const auto& [design, loss, scaling] = problem_;
  if (!problem_.has_free_intercept()) {
    const DesignRow origin = design.row(design.origin());
    const double slack = scaling * scaling;
    const double value = value_of(origin);
    const double curvature = design.square(design.origin()) + penalty_ + slack;
    const double change = -(value + slack * origin_dual_) / std::max(curvature, 1e-100);
    origin_dual_ += change;
    origin.add_to(sums_.data(), change);
  }
  multiplier_ += penalty_ * sums_.back();
}

Solution Sweeps::solution(Workers& workers) const {
  Vector weights(sums_.begin(), sums_.end() - 1), duals = duals_;
  const double intercept = multiplier_ - dot(weights, problem_.design.shifts());
  balance(problem_.loss, duals, -origin_dual_);
  return judged(workers, problem_, std::move(weights), problem_.scaling > 0 ? intercept : 0,
                std::move(duals));
}

}  // namespace wm::linear::l2
