// Three ways to solve Newton's equations H x = g, where H = I + A' diag(rates) A.
//
// The identity leaves out the last parameter, the intercept. Rows with a rate of zero cost nothing.
// The intercept's penalty is kept out of H, which a large shift would let it swamp. It has a dual
// variable and an equation of its own instead, as a fixed intercept does.
#pragma once

#include <optional>

#include "linear/l2.hpp"
#include "linear/products.hpp"
#include "solver/cholesky.hpp"

namespace wm::l2 {

// A matrix and its factor then take 270 MB.
inline constexpr size_t most_factored = 4096;

class Hessian {
 public:
  explicit Hessian(const Problem&);

  // Prepares the cheapest way for these rates. Each is zero, or the row's cost times `stiffness`.
  void update(Workers&, const Vector& rates, double stiffness);
  // Returns the step in the parameters. `downhill` leaves out the intercept's penalty.
  Vector step(Workers&, Vector downhill, double intercept);
  double intercept_of(const Vector& parameters) const { return dot(to_intercept_, parameters); }

  // Roughly what so many updates cost with factors, if all rows start out curved.
  static double factoring_cycles(const Design&, double updates);

 private:
  enum class Way { columns, rows, gradients };

  void factor_columns(Workers&, double stiffness, Indices changed);
  void factor_rows(Workers&);
  void find_diagonal(Workers&);
  Vector through_rows(Workers&, const Vector& given) const;
  // H's inverse times `given`, or for conjugate gradients that of its diagonal.
  Vector inverse(Workers&, Vector given) const;
  // These return a step, and after it the change in the intercept's dual. The step must bring the
  // intercept to that dual times `square_`, which it now exceeds by `excess`.
  Vector by_inverse(Workers&, Vector given, double excess) const;
  Vector by_gradients(Workers&, Vector given, double excess);

  const Design& design_;
  const double* costs_;
  double square_;                   // of the intercept's scaling
  Vector to_intercept_, response_;  // the origin's row, and its inverse()
  double intercept_dual_ = 0;

  Way way_ = Way::columns;
  std::vector<Index> curved_;
  Vector rates_;  // of the curved rows
  std::optional<Cholesky> factor_;

  // The outer products of some rows times their costs, which serve any stiffness.
  Symmetric sum_;
  std::vector<char> is_summed_;
  Vector peak_;  // the most that its diagonal has been since it was summed afresh

  Vector mean_;  // of the curved rows, weighted by their rates
  double total_rate_ = 0;

  Vector diagonal_;
  double gradient_cycles_ = 0;  // so far
};

}  // namespace wm::l2
