// Keeps a problem's negative gradient in step with beta, and accounts for its rounding error.
#pragma once

#include "solver/block.hpp"
#include "solver/targets.hpp"

namespace wm {

// A variable, and a value or a change of its beta.
struct Amount {
  Index variable;
  double value;
};

// A point whose gradient is known to within `error`. It need not be feasible. Null means beta = 0.
struct Known {
  const double *beta = nullptr, *neg_gradient = nullptr, *error = nullptr;
};

class Gradient {
 public:
  // Starts as for beta = 0.
  Gradient(const Gram&, const Problem&);

  // Takes over a known point's gradient, and returns the changes that lead from there to beta.
  Aligned<Amount> resume(Workers&, const Known&);

  // Both lists must be in the order of the variables.
  void apply(Workers&, Precision, Indices variables, std::span<const Amount> changes);
  void apply(Workers&, Precision, Targets&, std::span<const Amount> changes);
  void recompute(Workers&, Precision, Indices variables);
  // From a float64 block whose line k is variable members[k], or padding where that is negative.
  void recompute_from_block(Indices members, const Block<double>&);
  // Multiplies beta by the factor that lowers the objective most. The problem must be a cone, and
  // `variables` must hold all its support.
  void stretch(Indices variables);

  // How far the gradient may be from the truth.
  double error(Index v) const { return error_[size_t(v)]; }
  std::span<const double> errors() const { return error_; }
  // Whether it was summed afresh in float64, so that recomputing cannot improve it.
  bool is_exact(Index v) const { return exact_[size_t(v)]; }

  Aligned<Amount> support(Workers&) const;

 private:
  void reset(Index v);

  const Gram& gram_;
  Problem problem_;
  std::vector<double> error_;
  std::vector<std::uint8_t> exact_;
};

}  // namespace wm
