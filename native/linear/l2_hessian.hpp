// Three ways to solve Newton's equations H x = g, where H = I + A' diag(rates) A.
//
// The identity leaves out the last parameter, the intercept. Rows with a rate of zero cost nothing.
// The intercept's penalty is kept out of H, which a large shift would let it swamp. It has a dual
// variable and an equation of its own instead, as a fixed intercept does.
#pragma once

#include "linear/l2.hpp"
#include "linear/quasi_newton.hpp"
#include "linear/rounded_rows.hpp"
#include "linear/row_products.hpp"
#include "solver/cholesky.hpp"

namespace wm::linear::l2 {

// A matrix and its factor then take 270 MB.
inline constexpr size_t most_factored = 4096;

class Hessian {
 public:
  Hessian(const Problem&, RoundedRows&);

  // Prepares the cheapest way for these rates. Each is zero, or the row's cost times `stiffness`.
  void update(Workers&, const Vector& rates, double stiffness);
  // Returns the step in the parameters. `downhill` leaves out the intercept's penalty.
  // `tolerance` is the duality gap that would end the solve, or zero if this step cannot.
  Vector step(Workers&, Vector downhill, double intercept, double tolerance);
  // From now on, conjugate gradients serve only where no factor fits, and each factor is fresh.
  void prefer_factors() {
    gradient_cycles_ = std::numeric_limits<double>::max();
    wants_accuracy_ = true;
  }
  size_t curved_rows() const { return curved_.size(); }
  double intercept_of(const Vector& parameters) const { return dot(to_intercept_, parameters); }

  // Roughly what so many updates cost with factors, if all rows start out curved.
  static double factoring_cycles(const Design&, double updates);
  // Whether the first update would choose conjugate gradients.
  static bool starts_with_gradients(const Design&);

 private:
  enum class Way { columns, rows, gradients };
  // The rows that join a sorted list, and then those that leave it.
  struct Turnover {
    Turnover(Indices before, Indices after);
    std::vector<Index> rows;
    size_t joining;
  };

  // entry(k, l), for k <= l, gives the matrix.
  template <class Entry>
  void factorise(Workers&, size_t size, Entry);
  void factor_columns(Workers&, double stiffness, Indices changed);
  bool update_columns(Workers&, double stiffness, const Turnover&);
  void factor_rows(Workers&);
  void find_diagonal(Workers&, double stiffness, Indices changed);
  Vector through_rows(Workers&, const Vector& given) const;
  // H's inverse times `given`, or for conjugate gradients that of something like H.
  Vector inverse(Workers&, Vector given) const;
  // These return a step, and after it the change in the intercept's dual. The step must bring the
  // intercept to that dual times `square_`, which it now exceeds by `excess`.
  Vector by_inverse(Workers&, Vector given, double excess) const;
  Vector by_gradients(Workers&, Vector given, double excess, double tolerance);

  const Design& design_;
  RoundedRows& rounded_;
  const double* costs_;
  double square_;                   // of the intercept's scaling
  Vector to_intercept_, response_;  // the origin's row, and its inverse()
  double intercept_dual_ = 0;

  Way way_ = Way::columns;
  std::vector<Index> curved_;
  Vector rates_;                    // of the curved rows
  Aligned<double> factor_entries_;  // kept between steps, since fresh pages are slow
  Triangle factor_{};
  // What the factor holds, if it is the columns'. Otherwise the stiffness is zero.
  std::vector<Index> factored_;
  double factored_stiffness_ = 0;
  bool wants_accuracy_ = false;

  // The outer products of some rows times their costs, which serve any stiffness.
  Symmetric sum_;
  std::vector<char> is_summed_;
  Vector peak_;  // the most that its diagonal has been since it was summed afresh

  RowProducts products_;
  Vector mean_;  // of the curved rows, weighted by their rates
  double total_rate_ = 0;

  // The columns' squares times the costs, summed over the rows that were curved when last needed.
  Vector squares_;
  std::vector<char> is_in_squares_;
  Vector diagonal_;
  QuasiNewton preconditioner_;
  double gradient_cycles_ = 0;  // so far, beyond what updates of a factor would have cost
  size_t gradient_solves_ = 0;
};

}  // namespace wm::linear::l2
