// Three ways to solve Newton's equations H x = g, where H = I + A' diag(rates) A.
//
// The identity leaves out the last parameter, the intercept. Rows with a rate of zero cost nothing.
#pragma once

#include <optional>

#include "linear/products.hpp"
#include "solver/cholesky.hpp"

namespace wm::l2 {

// A matrix and its factor then take 270 MB.
inline constexpr size_t most_factored = 4096;

class Hessian {
 public:
  explicit Hessian(const Design& design) : design_(design) {}

  // Prepares the cheapest way for these rates, of which some must be positive.
  void update(Workers&, const Vector& rates);
  Vector solve(Workers&, Vector given);

  // Roughly what so many updates cost with factors, if all rows start out curved.
  static double factoring_cycles(const Design&, double updates);

 private:
  enum class Way { columns, rows, gradients };

  void factor_columns(Workers&, const Vector& rates, Indices changed);
  void factor_rows(Workers&);
  void find_diagonal(Workers&);
  Vector through_rows(Workers&, const Vector& given) const;
  Vector by_gradients(Workers&, Vector given);

  const Design& design_;
  Way way_ = Way::columns;
  std::vector<Index> curved_;
  Vector rates_;  // of the curved rows
  std::optional<Cholesky> factor_;

  // A' diag(summed_rates_) A, and the most that its diagonal has been since it was summed afresh.
  Symmetric sum_;
  Vector summed_rates_, peak_;

  Vector mean_;  // of the curved rows, weighted by their rates
  double total_rate_ = 0;

  Vector diagonal_;
  double gradient_cycles_ = 0;  // so far
};

}  // namespace wm::l2
