#include "linear/l2_newton.hpp"

namespace wm::linear::l2 {
namespace {

constexpr size_t most_steps_in_round = 40;
// A row's stiffness times its squared norm, at the start. Far stiffer rows come in one at a time.
constexpr double first_factored = 1e3;
// Data too large to factor leans on conjugate gradients, which stiff rows slow down as well.
constexpr double first_unfactored = 10;
// Dense rows that start with conjugate gradients can still fall back on a factor.
constexpr double first_iterative = 100;
constexpr double usual_dense_products = 8;  // with the Hessian, in a step
constexpr double most_stiffening = 1e8;

}  // namespace

double Newton::expected_cycles(const Problem& problem) {
  const Design& design = problem.design;
  const double steps = problem.loss.squared ? 8 : 40;
  const double pass = double(design.size()) * (2 * design.row_cycles() + 20);
  if (design.is_dense() && Hessian::starts_with_gradients(design)) {
    const double product = double(design.size()) * RoundedRows::row_cycles(design);
    return std::min(steps * pass + Hessian::factoring_cycles(design, steps),
                    steps * (pass + usual_dense_products * product));
  }
  // Conjugate gradients take dozens of passes for each step, and make more steps necessary.
  return steps * pass +
         std::min(Hessian::factoring_cycles(design, steps), 8 * steps * steps * pass);
}

Newton::Newton(Workers& workers, const Problem& problem, RoundedRows& rounded,
               const Solution& start, double aim)
    : problem_(problem),
      aim_(aim),
      hessian_(problem, rounded),
      near_(problem.design),
      parameters_(evaluate(workers, problem.design, start.weights, start.intercept, values_)),
      intercept_(start.intercept),
      multipliers_(start.duals) {
  for (Vector* each : {&lower_, &upper_, &slopes_, &curvatures_, &changes_})
    each->resize(values_.size());
  choose_stiffness();
}

void Newton::choose_stiffness() {
  const auto& [design, loss, scaling] = problem_;
  double scaled_cost = 0, distances = 0, costs_outside = 0;
  for (size_t i = 0; i < design.size(); ++i) {
    const double distance = std::max(loss.lower[i] - values_[i], values_[i] - loss.upper[i]);
    scaled_cost += loss.costs[i] * design.square(i);
    distances += loss.costs[i] * std::max(distance, 0.0);
    costs_outside += distance > 0 ? loss.costs[i] : 0;
  }
  scaled_cost /= double(design.size());
  natural_stiffness_ = loss.squared ? 2 : distances > 0 ? costs_outside / distances : 1;
  const bool is_large = std::min(design.size(), design.width()) > most_factored;
  is_iterative_ = design.is_dense() && Hessian::starts_with_gradients(design);
  const double first = is_iterative_ ? first_iterative
                       : is_large    ? first_unfactored
                                     : first_factored;
  if (natural_stiffness_ * scaled_cost > first) {
    stiffness_ = first / scaled_cost;
  } else {
    stiffness_ = loss.squared ? infinity : natural_stiffness_;
  }
}

void Newton::begin_round() {
  const auto& [design, loss, scaling] = problem_;
  double reach = 0;
  for (size_t k = 0; k + 1 < design.width(); ++k) {
    reach += std::abs(parameters_[k] * design.shifts()[k]);
  }
  const double softness = 1 / stiffness_, has_corners = !loss.squared;
  for (size_t i = 0; i < design.size(); ++i) {
    const double lower = loss.lower[i], upper = loss.upper[i];
    const double rest = softness * multipliers_[i] / loss.costs[i];
    // Rows must end inside their margins despite rounding, which a huge C would magnify.
    const double rounding = 1e-13 * std::min(std::abs(lower), std::abs(upper)) + 1e-15 * reach;
    const double nudge = has_corners * std::min(rounding, (upper - lower) / 2);
    lower_[i] = lower + rest + nudge;
    upper_[i] = upper + rest - nudge;
  }
  smooth_ = {design.size(), lower_.data(), upper_.data(), loss.costs, stiffness_, 1};
  if (loss.squared) smooth_.stiffness = 1 / (softness + 0.5), smooth_.limit = infinity;
  near_.choose(smooth_, values_, [this](size_t i) {
    return (multipliers_[i] != 0) & (std::abs(multipliers_[i]) < problem_.loss.cap(i));
  });
}

bool Newton::step(Workers& workers) {
  if (steps_in_round_++ == 0) begin_round();
  const auto [promise, length] = move(workers);
  const double travel =
      smooth_.weighted_square(slopes_.data(), multipliers_.data()) / (2 * stiffness_);
  const double enough = std::max(0.1 * travel, aim_ * objective_);
  const bool is_solved = promise <= enough && 0.5 < length && length < 2;
  const bool is_last = steps_in_round_ >= most_steps_in_round;
  if (!is_solved && length > 0 && !is_last) return false;
  if (!far_rows_agree(workers, enough) && !is_last) return false;
  end_round(travel);
  return true;
}

// Brings their values up to date, and returns whether that leaves the round solved.
bool Newton::far_rows_agree(Workers& workers, double allowed) {
  if (near_.are_all()) return true;
  Vector before(values_.size()), after(values_.size()), unused(values_.size());
  smooth_.derivatives(values_.data(), before.data(), unused.data());
  near_.update_far(workers, parameters_, values_);
  smooth_.derivatives(values_.data(), after.data(), unused.data());
  if (smooth_.weighted_square(after.data(), before.data()) <= 2 * smooth_.stiffness * allowed) {
    return true;
  }
  near_.widen(smooth_, values_);
  return false;
}

void Newton::end_round(double travel) {
  // The round's intervals have served their turn, and one array takes what is not wanted.
  smooth_.derivatives(values_.data(), multipliers_.data(), lower_.data());
  // A stiffer loss needs fewer rounds, but more steps in each, and it magnifies rounding.
  const size_t steps = std::exchange(steps_in_round_, 0);
  if (travel > 1e-3 * last_travel_ && stiffness_ < most_stiffening * natural_stiffness_) {
    stiffness_ *= steps <= 2 ? 8 : steps <= 6 ? 4 : steps <= 15 ? 2 : 1;
  }
  // Where the curved rows far outnumber the columns, stiffness does not change the conditioning.
  // It still rises by stages, because on separable rows they cease to be many.
  const bool is_tall = is_iterative_ && hessian_.curved_rows() > 3 * problem_.design.width();
  if (problem_.loss.squared && is_tall) stiffness_ *= 16;
  if (problem_.loss.squared && stiffness_ >= natural_stiffness_) stiffness_ = infinity;
  last_travel_ = travel;
}

Newton::Move Newton::move(Workers& workers) {
  const auto& [design, loss, scaling] = problem_;
  const size_t columns = design.width() - 1;
  find_slopes(workers);
  // A squared loss shows its objective in its slopes, which lets it stop early.
  if (loss.squared) {
    objective_ = dot(parameters_.data(), parameters_.data(), columns) / 2 +
                 smooth_.weighted_square(slopes_.data(), nullptr) / 4;
  }
  Vector downhill = pull_;
  for (size_t k = 0; k < columns; ++k) downhill[k] -= parameters_[k];
  hessian_.update(workers, curvatures_, smooth_.stiffness);
  const Vector step =
      hessian_.step(workers, downhill, intercept_, stiffness_ == infinity ? aim_ * objective_ : 0);
  near_.find_changes(workers, step, changes_);

  double slope = dot(parameters_.data(), step.data(), columns);
  double curvature = dot(step.data(), step.data(), columns), descent = dot(downhill, step);
  double intercept_step = 0;
  if (problem_.penalises_intercept()) {
    intercept_step = hessian_.intercept_of(step);
    const double relative = intercept_step / scaling;
    slope += intercept_ / scaling * relative;
    descent -= intercept_ / scaling * relative;
    curvature += relative * relative;
  }
  // The far rows' changes are not known, but their slopes are constant.
  if (!near_.are_all()) slope -= dot(pull_, step) - dot(slopes_, changes_);
  if (!(descent > 0)) return {descent / 2, 0};
  const double length =
      smooth_.line_search(values_.data(), changes_.data(), slope, curvature, descent);
  bool has_moved = false;
  for (size_t k = 0; k <= columns; ++k) {
    has_moved |= std::abs(length * step[k]) > 1e-14 * std::abs(parameters_[k]);
  }
  add_scaled(parameters_, length, step);
  add_scaled(values_, length, changes_);
  intercept_ += length * intercept_step;
  return {descent / 2, has_moved ? length : 0};
}

// Under a hinge, most slopes are the same as at the round's last step.
void Newton::find_slopes(Workers& workers) {
  const Design& design = problem_.design;
  Vector& before = changes_;  // which is about to be computed anew
  before.swap(slopes_);
  smooth_.derivatives(values_.data(), slopes_.data(), curvatures_.data());
  if (problem_.loss.squared || steps_in_round_ == 1) {
    pull_ = design.transposed_times(workers, design.all(), slopes_.data());
    return;
  }
  add_scaled(before, -1, slopes_);
  add_scaled(pull_, -1, design.transposed_times(workers, design.all(), before.data()));
}

Solution Newton::solution(Workers& workers) const {
  // The slopes that the last step predicted balance the weights exactly.
  Vector duals(slopes_.size());
  for (size_t i = 0; i < duals.size(); ++i) duals[i] = slopes_[i] - curvatures_[i] * changes_[i];
  const bool is_free = problem_.has_free_intercept();
  return judged(workers, problem_, Vector(parameters_.begin(), parameters_.end() - 1),
                is_free ? hessian_.intercept_of(parameters_) : intercept_, std::move(duals));
}

}  // namespace wm::linear::l2
