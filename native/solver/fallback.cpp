#include "solver/fallback.hpp"

namespace wm {
namespace {

constexpr double usual_iterations = 25;
// SMO that needs fewer steps a variable than this is doing well.
constexpr double steps_of_a_zigzag = 8;
// The method starts once SMO has spent as much as it is expected to cost, or this share of that if
// the objective is still far from levelling off.
constexpr double patience_with_creeping = 0.2;
// Errors of this share of the gradient make the model inexact.
constexpr double inexact_share = 1e-2;
// What it is worth, at any time, to replace an inexact model.
constexpr double worth_of_exactness = 5 * most_round_work;
constexpr double work_of_an_entry = 6;

}  // namespace

InteriorFallback::InteriorFallback(const Gram& gram, const Problem& problem, size_t most_bytes)
    : gram_(gram),
      problem_(problem),
      most_bytes_(most_bytes),
      can_confine_(problem.sums_to_zero()) {
  for (size_t v = 0; v < problem.size; ++v) {
    distinct_rows_ += v == 0 || problem.rows[v] != problem.rows[v - 1];
  }
  if (problem.size == 0) return;
  const auto [least, most] = std::ranges::minmax(std::span(problem.linear, problem.size));
  neg_gradient_scale_ = most - least;
}

void InteriorFallback::note(const BlockOutcome& outcome, double kernel_entries) {
  spent_ += outcome.work + work_of_an_entry * kernel_entries;
  steps_ += double(outcome.steps);
  decrease_ += outcome.decrease;
  if (spent_ < 1.5 * marked_spent_) return;
  // A short solve is not worth cutting short, and most of them start out this way.
  is_creeping_ = decrease_ > 1.15 * marked_decrease_ && spent_ > most_round_work / 2;
  marked_spent_ = spent_;
  marked_decrease_ = decrease_;
}

void InteriorFallback::note_rounding(double rounding, double violation) {
  if (is_used_ || was_swamped_ || !can_confine_) return;
  is_swamped_ = was_swamped_ =
      neg_gradient_scale_ > 0 &&
      std::max(rounding, violation) > inexact_share * neg_gradient_scale_ &&
      rounding > inexact_share * std::min(violation, neg_gradient_scale_);
}

// For one iteration.
double InteriorFallback::budget() const {
  const double patience = is_creeping_ ? patience_with_creeping : 1;
  return std::max(spent_ / patience, is_swamped_ ? worth_of_exactness : 0) / usual_iterations;
}

bool InteriorFallback::affords_dense() const {
  return dense_bytes(distinct_rows_) <= most_bytes_ && dense_work(distinct_rows_) <= budget();
}

size_t InteriorFallback::affordable_rank() const {
  const size_t rows = distinct_rows_;
  // The search may come to nothing, and each column costs a fetch of every row.
  const double column = work_of_an_entry * double(rows) * (4 + gram_.entries_per_fetch());
  const double most_work = std::min({budget(), dense_work(rows), 2 * most_round_work});
  size_t rank = 0;
  for (size_t next = 4; thin_work(rows, next) <= most_work; next += 1 + next / 16) {
    if (thin_bytes(rows, next) > most_bytes_ || double(next) * column > 0.2 * budget()) break;
    rank = next;
  }
  return rank;
}

bool InteriorFallback::is_due() const {
  if (will_start_afresh()) return true;
  if (is_used_ || steps_ < steps_of_a_zigzag * double(problem_.size)) return false;
  return affords_dense() || (spent_ >= next_probe_ && affordable_rank() > 0);
}

bool InteriorFallback::is_overdue() const {
  return spent_at_answer_ > 0 && spent_ > 2 * spent_at_answer_ + most_round_work / 4;
}

size_t InteriorFallback::bytes() const {
  if (interior_)
    return most_rank_ ? thin_bytes(distinct_rows_, most_rank_) : dense_bytes(distinct_rows_);
  return std::max(thin_bytes(distinct_rows_, affordable_rank()),
                  affords_dense() ? dense_bytes(distinct_rows_) : 0);
}

// Narrows the box to where one variable's rounding is just too much for the optimum to be proved.
// If the answer then touches the new bounds, it is the model for the greatest C that makes sense.
void InteriorFallback::confine(double tol, Values& low, Values& high) const {
  Values sorted = diagonal_;
  std::ranges::sort(sorted);
  const auto positive = std::ranges::upper_bound(sorted, 0.0);
  const double usual = positive == sorted.end() ? 1 : positive[(sorted.end() - positive) / 2];
  const double allowed = 0x1p53 * std::max(0.04 * tol, 1e-3 * inexact_share * neg_gradient_scale_);
  for (size_t v = 0, row = 0; v < problem_.size; ++v) {
    row += rows_[row] != problem_.rows[v];
    const double most = allowed / std::sqrt(usual) / std::sqrt(std::max(diagonal_[row], usual));
    low[v] = std::max(low[v], -most);
    high[v] = std::min(high[v], most);
  }
}

// Null if neither form of the matrix is within reach yet.
std::unique_ptr<Curvature> InteriorFallback::begin(Workers& workers, double tol) {
  if (rows_.empty()) {
    std::unique_copy(problem_.rows, problem_.rows + problem_.size, std::back_inserter(rows_));
    diagonal_ = kernel_diagonal(workers, gram_, rows_);
  }
  const bool is_dense_an_option = affords_dense();
  most_rank_ = affordable_rank();
  next_probe_ = 4 * spent_;
  is_swamped_ = false;
  is_used_ = !std::ranges::all_of(diagonal_, [](double x) { return 0 <= x && x < 1e250; });
  Values low(problem_.low, problem_.low + problem_.size);
  Values high(problem_.high, problem_.high + problem_.size);
  if (can_confine_ && !is_used_) confine(tol, low, high);
  for (size_t v = 0; v < problem_.size; ++v) is_used_ |= !std::isnormal(high[v] - low[v]);
  if (is_used_) return nullptr;

  auto curvature =
      most_rank_ ? thin_curvature(workers, gram_, rows_, diagonal_, most_rank_) : nullptr;
  if (!curvature) {
    if (!is_dense_an_option) return nullptr;
    most_rank_ = 0;
    curvature = dense_curvature(workers, gram_, rows_);
  }
  interior_ = std::make_shared<Interior>(problem_, std::move(low), std::move(high), diagonal_);
  is_used_ = true;
  return curvature;
}

InteriorFallback::Round InteriorFallback::advance(Workers& workers, double tol,
                                                  std::int64_t most_steps) {
  const auto curvature = !interior_   ? begin(workers, tol)
                         : most_rank_ ? thin_curvature(workers, gram_, rows_, diagonal_, most_rank_)
                                      : dense_curvature(workers, gram_, rows_);
  Round round;
  if (!curvature) {
    interior_.reset();
    return round;
  }
  // An iteration moves every variable, so it counts as a step for each pair of them.
  const auto steps = std::int64_t(problem_.size + 1) / 2;
  auto state = Interior::State::running;
  for (double work = 0; state == Interior::State::running; work += curvature->work()) {
    if (work >= most_round_work || round.steps >= most_steps) return round;
    workers.checkpoint();
    state = interior_->iterate(workers, *curvature, tol);
    round.steps = std::min(round.steps + steps, most_steps);
    spent_ += curvature->work();
  }
  if (state == Interior::State::finished) {
    round.beta = interior_->rounded();
    for (size_t v = 0; v < problem_.size; ++v) {
      const double beta = round.beta[v];
      round.is_confined |= (beta == interior_->low()[v] && beta > problem_.low[v]) ||
                           (beta == interior_->high()[v] && beta < problem_.high[v]);
    }
    spent_at_answer_ = spent_;
  }
  interior_.reset();
  return round;
}

}  // namespace wm
