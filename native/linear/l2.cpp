// Which method solves a problem under the L2 penalty, and when it ends.
//
// Methods are chosen by counted work, since a clock would make the model depend on the load.
#include "linear/l2.hpp"

#include <stdexcept>

#include "linear/l2_newton.hpp"
#include "linear/l2_sweeps.hpp"
#include "linear/row_space.hpp"

namespace wm::linear::l2 {
namespace {

// Problems with no more entries than this are solved as far as float64 allows.
constexpr size_t small_entries = 20'000;
// Judged solutions in a row that fail to narrow the gap, before and after `tol` is met.
constexpr size_t patience = 25, polishing_patience = 4;
// After so many, the steps of conjugate gradients are taken to be too rough.
constexpr size_t gradient_patience = 5;
// A relative gap that counts as met for that purpose, however small `tol` is.
constexpr double near_rounding = 1e-12;
// Sweeps are not tried against a method that costs fewer of them than this.
constexpr double fewest_sweeps = 18;

bool is_within(double tol, const Solution& solution) {
  return solution.gap <= tol * solution.primal;
}

// How the sweeps' gap has fallen with their work.
class History {
 public:
  // At first the gap says little, and for longer under a hinge.
  explicit History(const Loss& loss) : trust_(loss.squared ? 0.03 : 0.1) {}

  void add(double cycles, double gap) {
    points_.push_back({cycles, points_.empty() ? gap : std::min(gap, points_.back().gap)});
  }

  // Whether the gap, falling as it did in the latter half, gets to `goal` before a rival would.
  bool promises(double goal, double rival_cycles) const {
    const auto [cycles, gap] = points_.back();
    if (!std::isfinite(gap) || cycles > 2 * rival_cycles) return false;
    if (points_.size() < 3 || cycles < trust_ * rival_cycles) return true;
    const Point earlier = points_[(points_.size() - 1) / 2];
    const double rate = std::log(earlier.gap / gap) / (cycles - earlier.cycles);
    return std::log(gap / goal) < rate * rival_cycles;
  }

 private:
  struct Point {
    double cycles, gap;
  };
  std::vector<Point> points_;
  double trust_;  // the share of a rival's cost that is spent before the gap counts
};

// Improves a problem's result, for as long as the limits allow.
class Search {
 public:
  Search(Workers& workers, const Problem& problem, RoundedRows& rounded, const Limits& limits,
         double aim, Result& result)
      : workers_(workers),
        problem_(problem),
        rounded_(rounded),
        limits_(limits),
        aim_(aim),
        result_(result) {
    if (!result.best.duals.empty()) return;
    result.best = blank_solution(workers, problem);
    if (!std::isfinite(result.best.primal)) {
      throw std::invalid_argument("the objective overflows float64: scale the targets, or lower C");
    }
  }

  // Sweeps while that promises to finish sooner than a method that costs so many cycles.
  void sweep(double rival_cycles) {
    const bool has_room = rival_cycles > fewest_sweeps * Sweeps::pass_cycles(problem_.design);
    if (!has_room || limits_.max_iter < 2 || is_over()) return;
    Sweeps sweeps(problem_, result_.best);
    History history(problem_.loss);
    // The true gap over the sweeps' estimate, and the work at which the next step begins.
    double correction = 0.5, next_step = 0;
    for (;; sweeps.revisit(workers_)) {
      const auto [primal, gap] = sweeps.sweep_all(workers_);
      // Steps grow longer, or sweeps that are still winning would use up `max_iter`.
      if (sweeps.cycles() >= next_step) ++result_.steps, next_step = 1.05 * sweeps.cycles();
      history.add(sweeps.cycles(), gap);
      const bool gives_up = 2 * result_.steps >= limits_.max_iter || clock_seconds() >= end_ ||
                            (problem_.design.is_dense() && sweeps.is_ill_conditioned()) ||
                            !history.promises(aim_ * (primal - gap), rival_cycles);
      if (!gives_up && correction * gap > aim_ * primal) continue;
      Solution found = sweeps.solution(workers_);
      correction = std::max(found.gap / gap, 0.5);
      keep_better(result_.best, std::move(found));
      if (is_over() || gives_up) return;
    }
  }

  void take_newton_steps() {
    if (is_over()) return;
    Solution& best = result_.best;
    Newton newton(workers_, problem_, rounded_, best, aim_);
    for (size_t idle = 0; true;) {
      workers_.checkpoint();
      const bool ends_round = newton.step(workers_);
      ++result_.steps;
      if (!ends_round && !is_over()) continue;
      const double gap = best.gap, dual = best.dual();
      keep_better(best, newton.solution(workers_));
      idle = best.gap < 0.9 * gap || best.dual() > 1.1 * dual ? 0 : idle + 1;
      if (idle == gradient_patience) newton.prefer_factors();
      const bool is_polishing = is_within(std::max(limits_.tol, near_rounding), best);
      if (is_over() || idle >= (is_polishing ? polishing_patience : patience)) return;
    }
  }

  void run() {
    if (problem_.design.entries() <= small_entries) return take_newton_steps();
    sweep(Newton::expected_cycles(problem_));
    if (!is_proven()) take_newton_steps();
  }

  // Solves the problem in the rows' own space, and judges the answer on the rows as they are.
  void run_within(const RowSpace& space, RoundedRows& rounded) {
    if (is_proven() || is_over()) return;
    const Problem narrow{space.design(), problem_.loss, problem_.scaling};
    Result inner{{}, result_.steps};
    Search(workers_, narrow, rounded, limits_, aim_, inner).run();
    Solution& found = inner.best;
    Vector weights = space.widened(workers_, found.weights);
    if (problem_.has_free_intercept()) {
      found.intercept += dot(found.weights, narrow.design.shifts());
      found.intercept -= dot(weights, problem_.design.shifts());
    }
    keep_better(result_.best, judged(workers_, problem_, std::move(weights), found.intercept,
                                     std::move(found.duals)));
    result_.steps = inner.steps;
    if (!is_proven()) take_newton_steps();
  }

 private:
  bool is_proven() const { return is_within(limits_.tol, result_.best); }

  // Each problem gets at least one step, however short the time.
  bool is_over() {
    if (is_within(aim_, result_.best)) return true;
    if (result_.steps >= limits_.max_iter) {
      result_.status = Status::max_iter;
    } else if (result_.steps > 0 && clock_seconds() >= end_) {
      result_.status = Status::max_time;
    }
    return result_.status != Status::stalled;
  }

  Workers& workers_;
  const Problem& problem_;
  RoundedRows& rounded_;
  const Limits& limits_;
  double aim_, end_ = clock_seconds() + limits_.seconds;
  Result& result_;
};

}  // namespace

std::vector<Result> solve(Workers& workers, const Design& design, std::span<const Loss> losses,
                          double scaling, const Limits& limits) {
  const size_t count = losses.size();
  const bool is_small = design.entries() <= small_entries;
  const double end = clock_seconds() + limits.seconds;
  std::vector<Result> results(count);
  RoundedRows rounded(design);

  const auto for_each_search = [&](auto act) {
    share_out(workers, count, limits, end, [&](size_t number, Workers& own, const Limits& share) {
      const Problem problem{design, losses[number], scaling};
      // Going a little beyond `tol` costs a step or two, and a row's value gains more than that.
      const double exact = problem.loss.squared ? 1e-20 : 1e-12;
      const double aim = is_small ? std::min(limits.tol, exact) : limits.tol / 10;
      Search search(own, problem, rounded, share, aim, results[number]);
      act(search);
    });
  };

  // Wide rows are worth narrowing once for all problems, unless sweeps are quicker still.
  const bool is_wide = design.mean_terms() > 1.5 * double(design.size());
  if (is_wide && !is_small && design.size() < most_factored) {
    for_each_search(
        [&](Search& search) { search.sweep(RowSpace::cycles(design) / double(count)); });
    const auto is_open = [&](const Result& each) {
      return !is_within(limits.tol, each.best) && each.status == Status::stalled;
    };
    if (std::ranges::any_of(results, is_open)) {
      const RowSpace space(workers, design);
      RoundedRows narrow(space.design());
      for_each_search([&](Search& search) { search.run_within(space, narrow); });
    }
  } else {
    for_each_search([](Search& search) { search.run(); });
  }
  for (Result& each : results) {
    if (is_within(limits.tol, each.best)) each.status = Status::optimal;
  }
  return results;
}

}  // namespace wm::linear::l2
