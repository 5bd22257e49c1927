#include "solver/descent.hpp"

#include "solver/optimality.hpp"

namespace wm {
namespace {

constexpr size_t least_working_set = 32, usual_least_working_set = 128,
                 usual_most_working_set = 1024;
constexpr size_t few_steps_a_variable = 2;
constexpr double costly_entry_cycles = 10;

size_t repays_fetch(const Gram& gram) { return size_t(2 * gram.entries_per_fetch()); }

}  // namespace

size_t largest_whole_block(const Gram& gram) {
  const size_t usual = std::min(repays_fetch(gram), usual_most_working_set);
  return std::max(small_problem, usual * 3 / 2);
}

Descent::Descent(Workers& workers, const Gram& gram, const Problem& problem, double tol,
                 size_t block_bytes, const Known& known, bool is_rough)
    : gram_(gram),
      problem_(problem),
      most_block_bytes_(block_bytes),
      is_rough_(is_rough),
      is_cone_(problem.is_cone()),
      rule_(first_rule(workers, tol)),
      has_used_float32_(rule_.is_float32()),
      gradient_(gram, problem),
      active_(gram, problem),
      selector_(gram, problem),
      fallback_(gram, problem, block_bytes) {
  gradient_.apply(workers, precision(), active_.variables(), gradient_.resume(workers, known));
  survey(workers);
}

bool Descent::is_small() const {
  return !is_rough_ && problem_.size <= small_problem &&
         bytes_of_round(problem_.size) <= most_block_bytes_;
}

// Where lines are only copied, one block reads each of them once, and rounds would do so often.
// That suits a problem that takes few steps. Any other goes on by rounds.
bool Descent::tries_all_lines() const {
  return gram_.has_lines() && !has_tried_all_lines_ && !is_rough_ && !is_small() &&
         bytes_of_round(problem_.size) + gram_.kept_bytes() <= most_block_bytes_;
}

PrecisionRule Descent::first_rule(Workers& workers, double tol) const {
  PrecisionRule rule;
  if (is_small() || tol < PrecisionRule::least_tol) {
    rule.give_up();
    return rule;
  }
  const auto read = [&](size_t first, size_t last) {
    double widest = 0, error = 0, most_reach = 0;
    for (size_t v = first; v < last; ++v) {
      widest = std::max(widest, problem_.high[v] - problem_.low[v]);
      const double reach = gram_.reach(problem_.rows[v]);
      most_reach = std::max(most_reach, reach);
      error += gram_.error(Precision::float32, problem_.rows[v], 1, reach);
    }
    return std::array{widest, error, most_reach};
  };
  double widest = 0, total_error = 0, most_reach = 0;
  for (const auto [width, error, reach] : read_pieces(workers, problem_.size, 30, read)) {
    widest = std::max(widest, width);
    total_error += error;
    most_reach = std::max(most_reach, reach);
  }
  const bool in_range = 1e-6 < most_reach && most_reach < 1e6;
  const double unit_error = in_range ? total_error / double(problem_.size) : Extremes::infinity;
  rule.note_problem(tol, widest, unit_error);
  return rule;
}

void Descent::survey(Workers& workers) {
  extremes_ = Extremes(workers, problem_, active_.variables());
  rule_.note_violation(extremes_.violation());
}

double Descent::free_rounding(Indices variables) const {
  double rounding = 0;
  if (!rule_.is_float32()) {
    for (const Index v : variables) {
      if (problem_.is_free(v)) rounding = std::max(rounding, gradient_.error(v));
    }
  }
  return rounding;
}

KktViolation Descent::kkt_violation() const {
  // What float32 has left in the error bounds says nothing about the reach of float64.
  const bool is_known = !has_used_float32_ && !fallback_.will_start_afresh();
  return {extremes_.violation(), is_known ? free_rounding(working()) : 0};
}

void Descent::shrink(Workers& workers) {
  // A start that was scaled up with C makes many variables look safe until the first round.
  if (!is_small() && !working().empty()) active_.shrink(workers, extremes_);
}

size_t Descent::working_set_size() const {
  if (is_small()) return problem_.size;
  if (tries_all_lines()) return active_.variables().size();
  // Larger sets need fewer passes over the rows, until the block costs as much as a pass.
  const size_t active = active_.variables().size();
  size_t size = std::max({active / 16, extremes_.free * 3 / 2, repays_fetch(gram_)});
  // A ray needs more variables than the feature space has dimensions, and a block that holds one
  // finds it at once.
  const size_t most = is_cone_ ? std::min(2 * extremes_.free, 4 * usual_most_working_set) : 0;
  const size_t usual =
      selector_.expects_neighbours(extremes_.free)
          ? usual_most_working_set
          : std::clamp(2 * extremes_.free, usual_most_working_set, 2 * usual_most_working_set);
  size = std::clamp(size, usual_least_working_set, std::max(most, usual));
  // What the interior-point method leaves takes a Newton step on all the free variables at once.
  if (has_fallen_back_)
    size = std::max(size, std::min(extremes_.free * 3 / 2, 4 * usual_most_working_set));
  // A block of all that is active needs no second round.
  if (2 * active <= 3 * size) size = active;
  while (size > least_working_set && bytes_of_round(size) > most_block_bytes_) size = size * 7 / 8;
  return size;
}

void Descent::select(Workers& workers) {
  double bound = 0;
  for (const Index v : working()) bound = std::max(bound, gradient_.error(v));
  // Local rounds take the free variables by turns.
  rule_.note_round(extremes_.violation(), bound, extremes_.free / 64);
  selector_.select(workers, precision(), active_.variables(), extremes_, working_set_size());
}

size_t Descent::block_bytes() const {
  size_t size = 0;
  for (const auto& set : selector_.sets()) size = std::max(size, set.size());
  const size_t bytes =
      solves_in_float64() ? bytes_of_round(size) : bytes_of_block(size, sizeof(float));
  return std::max(bytes, fallback_.is_due() ? fallback_.bytes() : 0);
}

BlockOutcome Descent::solve(Workers& workers, std::span<BlockMemory> memories, double tol,
                            std::int64_t most_steps) {
  tol_ = tol;
  // An optimum that cannot be proved gets only so much polish.
  is_exhausted_ |= fallback_.is_overdue() && rounding_of_answer_ > 0.12 * tol;
  if (is_exhausted_) return {};
  if (fallback_.is_due()) {
    for (BlockMemory& memory : memories) memory = BlockMemory();
    InteriorFallback::Round round = fallback_.advance(workers, tol, most_steps);
    if (!round.beta.empty()) adopt(workers, round);
    if (round.steps > 0) return {.steps = round.steps, .decrease = -Extremes::infinity};
  }
  const bool is_trial = tries_all_lines();
  if (is_trial)
    most_steps = std::min(most_steps, std::int64_t(few_steps_a_variable * problem_.size));
  const BlockOutcome outcome = solve_by_smo(workers, memories, tol, most_steps);
  has_tried_all_lines_ |= is_trial;
  selector_.note(round_.moves().size());
  if (active_.variables().size() < problem_.size) work_since_restoring_ += outcome.work;
  moving_share_ = double(round_.moves().size()) / double(working().size());
  last_entries_ = double(working().size() * working().size() / selector_.sets().size() +
                         round_.moves().size() * active_.variables().size());
  fallback_.note(outcome, last_entries_);
  return outcome;
}

double Descent::likely_entries() const {
  double violators = 0;
  for (std::uint8_t group = 0; group < 2; ++group) {
    const double offset =
        ProblemView{problem_.size,  problem_.linear, problem_.low,         problem_.high,
                    problem_.group, problem_.beta,   problem_.neg_gradient}
            .balance(group)
            .offset;
    for (const Index v : active_.variables()) {
      const double excess = problem_.neg_gradient[v] - offset;
      violators += problem_.group[v] == group && ((excess > tol_ && problem_.can_rise(v)) ||
                                                  (excess < -tol_ && problem_.can_fall(v)));
    }
  }
  // Where few of a working set move, those few will satisfy most of the other violators too.
  return violators * moving_share_ * moving_share_ * double(active_.variables().size());
}

double Descent::objective() const {
  double sum = 0;
  for (size_t v = 0; v < problem_.size; ++v) {
    sum += problem_.beta[v] * (problem_.linear[v] - problem_.neg_gradient[v]);
  }
  return sum / 2;
}

// The answer is judged by the kernel itself, since the method took that to be semidefinite.
void Descent::adopt(Workers& workers, InteriorFallback::Round& round) {
  const auto trade_points = [&] {
    std::swap_ranges(round.beta.begin(), round.beta.end(), problem_.beta);
    gradient_.recompute(workers, precision(), active_.variables());
    survey(workers);
  };
  active_.restore(workers, precision(), gradient_);
  rule_.give_up();
  survey(workers);
  const double old_objective = objective(), old_violation = extremes_.violation();
  trade_points();
  // A confined answer need only beat beta = 0, because the objective beyond it is mostly noise.
  has_fallen_back_ = objective() < (round.is_confined ? 0 : old_objective) ||
                     extremes_.violation() < old_violation;
  is_exhausted_ = has_fallen_back_ && round.is_confined;
  if (has_fallen_back_) {
    rounding_of_answer_ = free_rounding(active_.variables());
  } else {
    trade_points();
  }
}

// A float64 block of the whole problem gives an exact gradient too, which saves two more passes.
bool Descent::solves_in_float64() const {
  if (!rule_.is_float32()) return true;
  // For a large one that needs many steps, that saves less than the slower steps cost.
  const bool is_short = problem_.size <= largest_whole_block(gram_) || tries_all_lines();
  return working().size() == problem_.size && !is_rough_ && is_short;
}

// Solving a part much further than tenfold is wasted, since the rest will move it again.
double Descent::share_left_by_a_block() const {
  const size_t size = working().size(), active = active_.variables().size();
  // A shrunk problem may yet be disturbed by the variables that come back.
  if (size == active) return active == problem_.size ? 0 : 0.03;
  if (selector_.is_local()) return 0.05;
  // Beside costly entries, steps are all but free, and they save whole rounds.
  if (gram_.entry_cycles() > costly_entry_cycles) return 0.05;
  // Each further move costs a pass over many rows.
  return active > 8 * size ? 0.2 : 0.1;
}

BlockOutcome Descent::solve_by_smo(Workers& workers, std::span<BlockMemory> memories, double tol,
                                   std::int64_t most_steps) {
  const Aim aim{std::max(0.8 * tol, share_left_by_a_block() * extremes_.violation()), most_steps,
                is_small()};
  // Several sets may have parted the most violating pair, so their failure proves nothing.
  if (selector_.sets().size() > 1) {
    const BlockOutcome outcome = solve_sets(workers, memories, aim);
    if (!outcome.reached || outcome.steps == 0) selector_.note_conflict();
    if (outcome.steps > 0) return outcome;
    selector_.select(workers, precision(), active_.variables(), extremes_, working_set_size());
  }
  if (!solves_in_float64()) {
    const BlockOutcome outcome = solve_sets(workers, memories, aim);
    rule_.note_block(outcome.reached && outcome.steps > 0);
    if (outcome.steps > 0) return outcome;
  }
  return solve_sets(workers, memories, aim);
}

BlockOutcome Descent::solve_sets(Workers& workers, std::span<BlockMemory> memories, Aim aim) {
  const auto solve = solves_in_float64() ? Round::solve<double> : Round::solve<float>;
  round_ = solve(workers, gram_, problem_, gradient_, extremes_, selector_.sets(), memories, aim);
  return round_.outcome();
}

Demand Descent::demand() const {
  if (!rule_.is_float32()) return {};
  Demand demand{{problem_.rows, problem_.size}, {}};
  for (const Amount& move : round_.moves()) demand.sources.push_back(problem_.rows[move.variable]);
  return demand;
}

void Descent::update(Workers& workers) {
  if (!std::exchange(round_, {})
           .apply(workers, precision(), problem_, gradient_, active_.targets(workers))) {
    selector_.note_conflict();
  }
  // Blocks alone would creep along an unbounded ray. This makes the growth geometric.
  if (is_cone_ && !is_exhausted_) gradient_.stretch(active_.variables());
  survey(workers);
  if (should_restore()) {
    work_since_restoring_ = 0;
    active_.restore(workers, precision(), gradient_);
    rule_.restart(Extremes::infinity);
    survey(workers);
  }
  // What float32 has left in the error bounds says nothing about the reach of float64.
  if (!has_used_float32_) fallback_.note_rounding(free_rounding(working()), extremes_.violation());
}

// Restoring shows if a variable was set aside too soon.
bool Descent::should_restore() const {
  const auto shrunk = double(problem_.size - active_.variables().size());
  if (shrunk == 0) return false;
  // Before the recheck, so that no float64 is spent on finding out.
  if (rule_.is_float32() && extremes_.violation() <= tol_) return true;
  // And as often as costs little beside the blocks, so that a hard problem is not solved twice.
  const double entries = double(extremes_.free + working().size()) / 2 * shrunk;
  return work_since_restoring_ > 6 * gram_.entry_cycles() * entries;
}

double Descent::likely_error(Index v) const {
  const bool is_bound = has_used_float32_ && !gradient_.is_exact(v);
  return gradient_.error(v) * (is_rough_ && is_bound ? typical_share : 1);
}

// A pinned variable can violate nothing, but its gradient gives a held-out row's decision value.
void Descent::refresh_pinned(Workers& workers, double tol) {
  std::vector<Index> inexact;
  for (const Index v : active_.variables()) {
    const bool is_pinned = problem_.low[v] == problem_.high[v];
    if (is_pinned && !gradient_.is_exact(v) && !(likely_error(v) <= 0.5 * tol))
      inexact.push_back(v);
  }
  gradient_.recompute(workers, Precision::float64, inexact);
}

KktViolation Descent::recheck(Workers& workers, double tol) {
  active_.restore(workers, precision(), gradient_);
  problem_.merge_alphas();
  Aligned<Index> inexact;
  double rounding;
  do {
    // Recomputing moves the extremes, which can bring more gradients within their error of them.
    gradient_.recompute(workers, Precision::float64, inexact);
    survey(workers);
    inexact = gather_where(
        workers, problem_.size,
        [&](size_t v) {
          return extremes_.might_violate(problem_, Index(v), likely_error(Index(v)));
        },
        [](size_t v) { return Index(v); });
    rounding = 0;
    std::erase_if(inexact, [&](Index v) {
      const bool is_settled = gradient_.is_exact(v) || likely_error(v) <= 0.1 * tol;
      if (is_settled) rounding = std::max(rounding, likely_error(v));
      return is_settled;
    });
  } while (!inexact.empty());
  // In float32, update() has restored the shrunk variables before it comes to a recheck.
  rule_.note_recheck(extremes_.violation(), tol, /*was_shrunk=*/false);
  if (extremes_.violation() <= tol) {
    refresh_pinned(workers, tol);
    return {extremes_.violation(), rounding};
  }
  if (rounding > 0.1 * tol) fallback_.note_rounding(rounding, extremes_.violation());
  return {extremes_.violation(), fallback_.will_start_afresh() ? 0 : rounding};
}

}  // namespace wm
