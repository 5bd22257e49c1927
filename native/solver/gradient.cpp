#include "solver/gradient.hpp"

namespace wm {

Gradient::Gradient(const Gram& gram, const Problem& problem)
    : gram_(gram), problem_(problem), error_(problem.size), exact_(problem.size, true) {
  for (Index v = 0; v < Index(problem.size); ++v) reset(v);
}

void Gradient::reset(Index v) {
  problem_.neg_gradient[v] = -problem_.linear[v];
  error_[size_t(v)] = 0x1p-53 * std::abs(problem_.linear[v]);
}

Aligned<Amount> Gradient::support(Workers& workers) const {
  return gather_where(
      workers, problem_.size, [&](size_t v) { return problem_.beta[v] != 0; },
      [&](size_t v) { return Amount{Index(v), problem_.beta[v]}; });
}

Aligned<Amount> Gradient::resume(Workers& workers, const Known& known) {
  if (!known.beta) return support(workers);
  std::copy_n(known.neg_gradient, problem_.size, problem_.neg_gradient);
  std::copy_n(known.error, problem_.size, error_.begin());
  std::ranges::fill(exact_, false);
  return gather_where(
      workers, problem_.size, [&](size_t v) { return problem_.beta[v] != known.beta[v]; },
      [&](size_t v) { return Amount{Index(v), problem_.beta[v] - known.beta[v]}; });
}

void Gradient::apply(Workers& workers, Precision precision, Indices variables,
                     std::span<const Amount> changes) {
  if (changes.empty() || variables.empty()) return;
  Targets targets(workers, gram_, problem_, variables);
  apply(workers, precision, targets, changes);
}

void Gradient::apply(Workers& workers, Precision precision, Targets& targets,
                     std::span<const Amount> changes) {
  if (changes.empty()) return;
  // The two variables of a regression row make one term.
  std::vector<Term> terms;
  terms.reserve(changes.size());
  for (const auto [v, change] : changes) {
    if (terms.empty() || terms.back().row != problem_.rows[v]) {
      terms.push_back({problem_.rows[v], 0, 0});
    }
    terms.back().weight += change;
  }
  std::erase_if(terms, [](const Term& term) { return term.weight == 0; });
  targets.sum(workers, precision, terms,
              [variables = targets.variables().data(), neg_gradients = problem_.neg_gradient,
               errors = error_.data(), exact = exact_.data()](size_t at, double sum, double error) {
                const Index v = variables[at];
                neg_gradients[v] -= sum;
                errors[v] += error + 0x1p-53 * std::abs(neg_gradients[v]);
                exact[v] = false;
              });
}

void Gradient::recompute(Workers& workers, Precision precision, Indices variables) {
  if (variables.empty()) return;
  for (const Index v : variables) reset(v);
  apply(workers, precision, variables, support(workers));
  for (const Index v : variables) exact_[size_t(v)] = precision == Precision::float64;
}

void Gradient::stretch(Indices variables) {
  double earned = 0, curvature = 0;
  for (const Index v : variables) {
    earned -= problem_.beta[v] * problem_.linear[v];
    curvature -= problem_.beta[v] * (problem_.neg_gradient[v] + problem_.linear[v]);
  }
  const double factor = earned / std::max(curvature, 1e-3 * earned);
  if (!(earned > 0 && factor > 1.01)) return;
  for (const Index v : variables) {
    problem_.beta[v] *= factor;
    problem_.neg_gradient[v] =
        factor * (problem_.neg_gradient[v] + problem_.linear[v]) - problem_.linear[v];
    error_[size_t(v)] = factor * error_[size_t(v)] + 0x1p-52 * std::abs(problem_.neg_gradient[v]);
    exact_[size_t(v)] = false;
  }
}

void Gradient::recompute_from_block(Indices members, const Block<double>& block) {
  const size_t size = members.size();
  std::vector<double> sums(size), masses(size);
  double travel = 0;
  for (size_t j = 0; j < size; ++j) {
    const double weight = members[j] < 0 ? 0 : problem_.beta[members[j]];
    if (weight == 0) continue;
    travel += std::abs(weight) * gram_.reach(problem_.rows[members[j]]);
    const double* line = block.line(j);
    for (size_t i = 0; i < size; ++i) {
      sums[i] += weight * line[i];
      masses[i] += std::abs(weight * line[i]);
    }
  }
  std::vector<Index> rows(size);
  for (size_t i = 0; i < size; ++i) rows[i] = problem_.rows[std::max(members[i], 0)];
  gram_.errors_of(Precision::float64, rows, masses.data(), travel);
  for (size_t i = 0; i < size; ++i) {
    const Index v = members[i];
    if (v < 0) continue;
    reset(v);
    problem_.neg_gradient[v] -= sums[i];
    error_[size_t(v)] += masses[i];
    exact_[size_t(v)] = true;
  }
}

}  // namespace wm
