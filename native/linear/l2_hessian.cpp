#include "linear/l2_hessian.hpp"

#include <iterator>
#include <numeric>

#include "linear/conjugate_gradients.hpp"
#include "linear/factor_update.hpp"

namespace wm::linear::l2 {
namespace {

// As a share of the diagonal, it keeps collinear columns from leaving a pivot to rounding.
constexpr double ridge = 2e-15;
// A narrower factor is made afresh each time, which costs little and rounds less.
constexpr size_t least_updated = 200;
constexpr size_t most_gradient_steps = 250;
// Conjugate gradients are not tried against a factor that costs fewer of their steps than this.
constexpr double usual_gradient_steps = 60, usual_dense_steps = 24;
// Past so many solves, conjugate gradients are taken to be dragging Newton's method out.
constexpr size_t most_credited_solves = 60;

double cycles_by_columns(const Design& design, size_t summed_rows) {
  if (design.width() > most_factored) return infinity;
  return outer_product_cycles(design, summed_rows) + cholesky_cycles(design.width());
}

double cycles_to_update(const Design& design, size_t rows) {
  const bool is_worth_updating = least_updated <= design.width() && design.width() <= most_factored;
  return is_worth_updating ? factor_update_cycles(design.width(), rows) : infinity;
}

// Once their products are known.
double cycles_by_known_rows(const Design& design, size_t rows) {
  if (rows > most_factored) return infinity;
  return cholesky_cycles(rows) + 5 * double(rows) * design.row_cycles();
}

double cycles_by_rows(const Design& design, size_t rows) {
  return row_product_cycles(design, rows) + cycles_by_known_rows(design, rows);
}

double gradient_step_cycles(const Design& design, size_t rows) {
  const double each =
      design.is_dense() ? RoundedRows::row_cycles(design) : 1.5 * design.row_cycles();
  return double(rows) * each + 5 * double(design.width());
}

size_t most_pairs(const Design& design, size_t rows) {
  return design.is_dense() ? std::min<size_t>(rows / 50, 128) : 0;
}

// A factor that costs less than this is not worth avoiding.
double least_gradient_cycles(const Design& design, size_t rows) {
  return std::max((design.is_dense() ? usual_dense_steps : usual_gradient_steps) *
                      gradient_step_cycles(design, rows),
                  3e7);
}

}  // namespace

Hessian::Hessian(const Problem& problem, RoundedRows& rounded)
    : design_(problem.design),
      rounded_(rounded),
      costs_(problem.loss.costs),
      square_(problem.scaling * problem.scaling),
      to_intercept_(design_.width()),
      products_(design_) {
  design_.row(design_.origin()).add_to(to_intercept_.data(), 1);
}

double Hessian::factoring_cycles(const Design& design, double updates) {
  const double first = outer_product_cycles(design, design.size());
  return std::min(2 * first + updates * cycles_by_columns(design, 0),
                  updates * cycles_by_rows(design, design.size()));
}

bool Hessian::starts_with_gradients(const Design& design) {
  const size_t rows = design.size();
  return std::min(cycles_by_columns(design, rows), cycles_by_rows(design, rows)) >
         least_gradient_cycles(design, rows);
}

void Hessian::update(Workers& workers, const Vector& rates, double stiffness) {
  curved_ = rows_where(rates.size(), [&](size_t i) { return rates[i] != 0; });
  // If nothing curves the intercept, a trace of one row does, and the line search mends it.
  if (curved_.empty()) curved_ = {0}, stiffness = 1e-6;
  is_summed_.resize(rates.size());
  const auto changed =
      rows_where(rates.size(), [&](size_t i) { return (rates[i] != 0) != is_summed_[i]; });

  const double afresh = cycles_by_columns(design_, std::min(changed.size(), curved_.size()));
  const bool can_update =
      stiffness == factored_stiffness_ && !wants_accuracy_ && cycles_to_update(design_, 0) < afresh;
  const Turnover turnover = can_update ? Turnover(factored_, curved_) : Turnover({}, {});
  const double by_update = can_update ? cycles_to_update(design_, turnover.rows.size()) : infinity;
  const double by_columns = std::min(afresh, by_update);
  // The columns' factor is the more accurate, and its sum serves the steps that follow.
  const double by_known_rows = 1.5 * cycles_by_known_rows(design_, curved_.size()) + 1e5;
  const double by_rows = by_known_rows + 1.5 * products_.cycles_to_cover(curved_);
  // Conjugate gradients are given up once they have cost more than a factor would.
  const double by_gradients =
      std::max(least_gradient_cycles(design_, curved_.size()), gradient_cycles_);
  way_ = std::min(by_columns, by_rows) > by_gradients ? Way::gradients
         : by_rows < by_columns                       ? Way::rows
                                                      : Way::columns;
  if (way_ == Way::rows) products_.cover(workers, curved_);
  rates_.resize(curved_.size());
  for (size_t k = 0; k < curved_.size(); ++k) rates_[k] = stiffness * costs_[curved_[k]];
  total_rate_ = std::accumulate(rates_.begin(), rates_.end(), 0.0);
  if (way_ == Way::gradients) {
    is_in_squares_.resize(rates.size());
    const auto fresh =
        rows_where(rates.size(), [&](size_t i) { return (rates[i] != 0) != is_in_squares_[i]; });
    // Each solve is credited with the update of a factor that it spares.
    if (design_.is_dense() && gradient_solves_++ < most_credited_solves) {
      const double spared = std::min({by_known_rows, cycles_by_columns(design_, fresh.size()),
                                      cycles_to_update(design_, fresh.size())});
      if (spared < infinity) gradient_cycles_ = std::max(gradient_cycles_ - spared, 0.0);
    }
    find_diagonal(workers, stiffness, fresh);
    // Pairs must cost little beside a product, and say little once few rows are curved.
    if (preconditioner_.size() > 2 * most_pairs(design_, curved_.size())) preconditioner_ = {};
    preconditioner_.rescale(total_rate_, diagonal_);
  } else if (way_ == Way::rows) {
    factor_rows(workers);
    factored_stiffness_ = 0;
  } else {
    const bool is_updated = by_update < afresh && update_columns(workers, stiffness, turnover);
    if (!is_updated) factor_columns(workers, stiffness, changed);
    factored_ = curved_;
    factored_stiffness_ = stiffness;
  }
  if (square_ < infinity) response_ = inverse(workers, to_intercept_);
}

Vector Hessian::step(Workers& workers, Vector downhill, double intercept, double tolerance) {
  const double excess = square_ < infinity ? intercept - square_ * intercept_dual_ : 0;
  add_scaled(downhill, -intercept_dual_, to_intercept_);
  Vector found = way_ == Way::gradients
                     ? by_gradients(workers, std::move(downhill), excess, tolerance)
                     : by_inverse(workers, std::move(downhill), excess);
  intercept_dual_ += found.back();
  found.pop_back();
  // A fixed intercept must stay exactly where it is: a long step would magnify any rounding.
  if (square_ == 0) found.back() -= intercept_of(found);
  return found;
}

Vector Hessian::inverse(Workers& workers, Vector given) const {
  if (way_ == Way::rows) return through_rows(workers, given);
  if (way_ == Way::gradients) return preconditioner_.inverse_times(std::move(given), diagonal_);
  factor_.solve(given);
  return given;
}

Vector Hessian::by_inverse(Workers& workers, Vector given, double excess) const {
  Vector found = inverse(workers, std::move(given));
  const double more = (excess + intercept_of(found)) / (square_ + intercept_of(response_));
  add_scaled(found, -more, response_);
  found.push_back(more);
  return found;
}

template <class Entry>
void Hessian::factorise(Workers& workers, size_t size, Entry entry) {
  // An odd number of cache lines, so that a tile's lines do not crowd one cache set.
  const size_t stride = round_up(size, 16) + 8;
  if (size * stride > factor_entries_.size()) {
    factor_entries_ = Aligned<double>();
    factor_entries_.resize(size * stride + size * stride / 8);
  }
  factor_ = {factor_entries_.data(), size, stride};
  workers.for_ranges(size, double(size), [&](size_t first, size_t last, Workers&) {
    for (size_t k = first; k < last; ++k) {
      double* line = factor_.line(k);
      for (size_t l = k; l < size; ++l) line[l] = entry(k, l);
    }
  });
  factor_.factorise(workers, Triangle::BadPivot::withdraw);
}

void Hessian::factor_columns(Workers& workers, double stiffness, Indices changed) {
  const size_t width = design_.width();
  // A lone row may be the trace, which `changed` does not know of.
  bool is_current = sum_.size() > 0 && changed.size() < curved_.size() && curved_.size() > 1;
  const auto add_or_remove = [&](Indices rows) {
    Vector factors(rows.size());
    for (size_t k = 0; k < rows.size(); ++k) {
      const auto i = size_t(rows[k]);
      factors[k] = is_summed_[i] ? -costs_[i] : costs_[i];
      is_summed_[i] = !is_summed_[i];
    }
    add_outer_products(workers, design_, rows, factors.data(), sum_);
  };
  if (is_current) {
    add_or_remove(changed);
    // Large rows that have left leave their rounding behind.
    for (size_t k = 0; k < width; ++k)
      is_current &= peak_[k] < 1e6 * (sum_.line(k)[k] + 1 / stiffness);
  }
  if (!is_current) {
    if (sum_.size() == 0) {
      sum_ = Symmetric(width);
    } else {
      sum_.clear();
    }
    peak_.assign(width, 0);
    std::ranges::fill(is_summed_, 0);
    add_or_remove(curved_);
  }
  for (size_t k = 0; k < width; ++k) peak_[k] = std::max(peak_[k], sum_.line(k)[k]);
  factorise(workers, width, [&](size_t k, size_t l) {
    const double entry = stiffness * sum_.line(k)[l];
    return k == l ? entry + (ridge * entry + (k + 1 < width)) : entry;
  });
}

Hessian::Turnover::Turnover(Indices before, Indices after) {
  std::ranges::set_difference(after, before, std::back_inserter(rows));
  joining = rows.size();
  std::ranges::set_difference(before, after, std::back_inserter(rows));
}

bool Hessian::update_columns(Workers& workers, double stiffness, const Turnover& turnover) {
  const auto& [rows, joining] = turnover;
  Vector weights(rows.size());
  for (size_t k = 0; k < rows.size(); ++k) {
    weights[k] = (k < joining ? stiffness : -stiffness) * costs_[rows[k]];
  }
  return update_factor(workers, factor_, weights, [&](size_t k, double* vector) {
    design_.row(size_t(turnover.rows[k])).add_to(vector, 1);
  });
}

// Woodbury's identity. Centring the rows on their weighted mean frees the intercept.
void Hessian::factor_rows(Workers& workers) {
  Vector shares = rates_, with_mean;
  for (double& share : shares) share /= total_rate_;
  mean_ = design_.transposed_times(workers, curved_, shares.data());
  mean_.back() = 0;
  design_.times(workers, curved_, mean_, with_mean);
  const double mean_square = dot(with_mean, shares);
  factorise(workers, curved_.size(), [&](size_t k, size_t l) {
    const double entry = products_.at(curved_[k], curved_[l]);
    const double centred = entry - with_mean[k] - (with_mean[l] - mean_square);
    return k == l ? centred + (1 / rates_[k] + 10 * ridge * entry) : centred;
  });
}

Vector Hessian::through_rows(Workers& workers, const Vector& given) const {
  Vector solution = given, amounts;
  add_scaled(solution, -given.back(), mean_);
  solution.back() = 0;
  solution.back() = -dot(mean_, solution);
  design_.times(workers, curved_, solution, amounts);
  factor_.solve(amounts);
  Vector along_rows = design_.transposed_times(workers, curved_, amounts.data());
  add_scaled(along_rows, -along_rows.back(), mean_);
  add_scaled(solution, -1, along_rows);
  solution.back() = given.back() / total_rate_ - dot(mean_, solution);
  return solution;
}

void Hessian::find_diagonal(Workers& workers, double stiffness, Indices changed) {
  if (squares_.empty() || changed.size() >= curved_.size() || curved_.size() == 1) {
    squares_.assign(design_.width(), 0);
    std::ranges::fill(is_in_squares_, 0);
    changed = curved_;
  }
  const auto add_or_remove = [&](size_t k, DesignRow row, double* sums) {
    const auto i = size_t(changed[k]);
    const double cost = is_in_squares_[i] ? -costs_[i] : costs_[i];
    is_in_squares_[i] = !is_in_squares_[i];
    row.for_each_with_one([=](size_t column, double x) { sums[column] += cost * x * x; });
  };
  add_scaled(squares_, 1, design_.sum_over(workers, changed, add_or_remove));
  diagonal_ = squares_;
  for (double& entry : diagonal_) entry = stiffness * std::max(entry, 0.0);
  if (design_.is_dense() && curved_.size() > design_.width()) {
    for (double& entry : diagonal_) entry += 1;
    return;
  }
  // The diagonal alone would scatter the many eigenvalues of 1 that wide rows leave.
  Vector sorted = diagonal_;
  const auto middle = sorted.begin() + std::ptrdiff_t(sorted.size() / 2);
  std::ranges::nth_element(sorted, middle);
  for (double& entry : diagonal_) entry = 1 + 0.01 * std::max(entry, *middle);
}

// The dual takes up the excess at the start. The preconditioner then keeps the intercept's equation
// met, so the last entry of a residual is always zero.
Vector Hessian::by_gradients(Workers& workers, Vector given, double excess, double tolerance) {
  const auto times = [&](const Vector& direction) {
    gradient_cycles_ += gradient_step_cycles(design_, curved_.size());
    const Vector parameters(direction.begin(), direction.end() - 1);
    const auto add = [&](size_t k, DesignRow row, double* sums) {
      row.add_to(sums, rates_[k] * row.times(direction.data()));
    };
    Vector image = design_.is_dense() ? rounded_.gram_times(workers, curved_, rates_, parameters)
                                      : design_.sum_over(workers, curved_, add);
    if (preconditioner_.size() < most_pairs(design_, curved_.size())) {
      preconditioner_.add(parameters, image, total_rate_);
    }
    for (size_t k = 0; k + 1 < image.size(); ++k) image[k] += direction[k];
    add_scaled(image, direction.back(), to_intercept_);
    return image;
  };
  const auto precondition = [&](Vector residual) {
    residual.pop_back();
    return by_inverse(workers, std::move(residual), 0);
  };
  const double first = square_ > 0 ? excess / square_ : 0;
  add_scaled(given, -first, to_intercept_);
  given.push_back(0);
  const double forcing = design_.is_dense() ? 0.03 : 0.01;
  Vector found = conjugate_gradients(std::move(given), most_gradient_steps, forcing, tolerance,
                                     times, precondition);
  found.back() += first;
  return found;
}

}  // namespace wm::linear::l2
