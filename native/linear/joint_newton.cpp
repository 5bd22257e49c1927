#include "linear/joint_newton.hpp"

#include <numeric>

#include "linear/line_search.hpp"

namespace wm::linear::joint {
namespace {

constexpr size_t most_steps_at_one_width = 100;
// Below this relative gap, rounding may make a later point worse than an earlier one.
constexpr double near_optimum = 1e-13;

}  // namespace

Newton::Newton(Workers& workers, const Design& design, const ClassDuals& duals, double* point,
               double* scores, const Settings& settings)
    : design_(design),
      duals_(duals),
      point_(point),
      scores_(scores),
      settings_(settings),
      stiffness_(duals.rows),
      wishes_(cells_) {
  std::ranges::copy(scores_of(workers, point_), scores_);
  smooth(workers);
}

void Newton::advance(Workers& workers, Stopping& stopping, size_t most_steps) {
  const double near = std::max(stopping.aim(), near_optimum);
  for (size_t steps = 1;; ++steps) {
    step(workers);
    if (steps >= most_steps || !is_advancing()) return;
    if (is_solved_ && !(relative_gap(workers) > near)) return;
    if (!stopping.begin_step()) return;
  }
}

void Newton::step(Workers& workers) {
  workers.checkpoint();
  if (is_solved_) {
    const double growth = steps_here_ <= 2 ? 10 : steps_here_ <= 8 ? 3 : 1.5;
    settings_.sharpness = std::min(growth * settings_.sharpness, settings_.most_sharpness);
    smooth(workers);
  }
  const size_t classes = duals_.classes;
  const Ties tied = ties();
  const Vector descent = downhill(workers);
  // A free intercept has no curvature of its own, and is lent a little.
  const double lent = 1e-9 * std::accumulate(stiffness_.begin(), stiffness_.end(), 0.0);
  const Equations equations{design_, classes, tied, stiffness_,
                            settings_.has_free_intercept ? lent : infinity};
  Vector direction = solve(workers, equations, descent, settings_.most_factored);
  // What all classes share is of no use to any, and only rounding puts it there.
  Vector sums(width_);
  for (size_t c = 0; c < classes; ++c) {
    for (size_t j = 0; j < width_; ++j) sums[j] += direction[c * width_ + j];
  }
  for (size_t c = 0; c < classes; ++c) {
    for (size_t j = 0; j < width_; ++j) direction[c * width_ + j] -= sums[j] / double(classes);
  }
  const double promise = dot(descent, direction);
  const double length = promise > 0 ? move(workers, direction, promise) : 0;

  double travel = 0;
  for (size_t i = 0; i < duals_.rows; ++i) {
    for (size_t at = i * classes; at < (i + 1) * classes; ++at) {
      travel += std::pow(duals_.values[at] - anchor_[at], 2) / stiffness_[i];
    }
  }
  is_solved_ = ++steps_here_ >= most_steps_at_one_width || length == 0 || promise <= 0.1 * travel ||
               (length == 1 && ties() == tied);
}

void Newton::smooth(Workers& workers) {
  anchor_.assign(duals_.values, duals_.values + cells_);
  steps_here_ = 0;
  for (size_t i = 0, at = 0; i < duals_.rows; ++i) {
    stiffness_[i] = settings_.sharpness * duals_.costs[i];
    for (size_t c = 0; c < duals_.classes; ++c, ++at) {
      wishes_[at] = anchor_[at] - stiffness_[i] * loss_of(i, c);
    }
  }
  project_duals(workers, duals_, wishes_.data());
}

// Goes to about the least value along the direction, and returns the share of it that was taken.
double Newton::move(Workers& workers, const Vector& direction, double promise) {
  const Vector changes = scores_of(workers, direction.data());
  const Vector wishes = wishes_, duals(duals_.values, duals_.values + cells_);
  const double curvature = penalised_square(direction.data());
  double reached = 0;
  const auto slope = [&](double t) {
    reached = t;
    for (size_t i = 0, at = 0; i < duals_.rows; ++i) {
      for (size_t c = 0; c < duals_.classes; ++c, ++at) {
        wishes_[at] = wishes[at] - t * stiffness_[i] * changes[at];
      }
    }
    project_duals(workers, duals_, wishes_.data());
    double sum = 0;
    for (size_t at = 0; at < cells_; ++at) sum += (duals_.values[at] - duals[at]) * changes[at];
    return t * curvature - promise - sum;
  };
  const double last = slope(1);
  const double length = last <= 0.1 * promise ? 1 : shortened_step(slope, -promise, last);
  if (length != reached) slope(length);
  for (size_t k = 0; k < direction.size(); ++k) point_[k] += length * direction[k];
  for (size_t at = 0; at < cells_; ++at) scores_[at] += length * changes[at];
  return length;
}

Vector Newton::scores_of(Workers& workers, const double* point) const {
  const size_t classes = duals_.classes;
  // Sparse rows would otherwise wait for memory in every class's line at once.
  const size_t together = design_.is_dense() ? classes : 1;
  Vector scores(cells_);
  for (size_t least = 0; least < classes; least += together) {
    const auto score = [&](size_t first, size_t last, Workers&) {
      for (size_t i = first; i < last; ++i) {
        const DesignRow row = design_.row(i);
        for (size_t c = least; c < least + together; ++c) {
          scores[i * classes + c] = row.times(point + c * width_);
        }
      }
    };
    workers.for_ranges(duals_.rows, double(together) * design_.row_cycles(), score);
  }
  return scores;
}

// Minus the smoothed objective's gradient.
Vector Newton::downhill(Workers& workers) const {
  const size_t classes = duals_.classes;
  const auto add = [&](size_t first, size_t last, double* sums) {
    for (size_t i = first; i < last; ++i) {
      for (size_t c = 0; c < classes; ++c) {
        const double dual = duals_.values[i * classes + c];
        if (dual != 0) design_.row(i).add_to(sums + c * width_, dual);
      }
    }
  };
  Vector pull = sum_in_parts(workers, duals_.rows, design_.row_cycles(), classes * width_, add);
  for (size_t c = 0; c < classes; ++c) {
    const size_t last = (c + 1) * width_ - 1;
    for (size_t k = c * width_; k < last; ++k) pull[k] -= point_[k];
    if (!settings_.has_free_intercept) pull[last] = 0;
  }
  return pull;
}

// The classes that share a row's loss are those whose duals are below their bounds.
Ties Newton::ties() const {
  Ties found;
  for (size_t i = 0; i < duals_.rows; ++i) {
    for (size_t c = 0; c < duals_.classes; ++c) {
      if (duals_.values[i * duals_.classes + c] < duals_.bound(i, c)) found.classes.push_back(c);
    }
    if (found.classes.size() > found.starts.back() + 1) {
      found.rows.push_back(Index(i));
      found.starts.push_back(found.classes.size());
    }
    found.classes.resize(found.starts.back());
  }
  return found;
}

// What class c would cost row i.
double Newton::loss_of(size_t i, size_t c) const {
  const auto own = size_t(duals_.labels[i]);
  const double* scores = scores_ + i * duals_.classes;
  return c == own ? 0 : scores[c] + (1 - scores[own]);
}

double Newton::penalised_square(const double* point) const {
  double sum = 0;
  for (size_t c = 0; c < duals_.classes; ++c) {
    sum += dot(point + c * width_, point + c * width_, width_ - 1);
  }
  return sum;
}

// It proves nothing, since it trusts the scores and takes the duals to be feasible.
double Newton::relative_gap(Workers& workers) const {
  double primal = penalised_square(point_) / 2;
  double gap = penalised_square(downhill(workers).data()) / 2;
  for (size_t i = 0; i < duals_.rows; ++i) {
    double loss = 0;
    for (size_t c = 0; c < duals_.classes; ++c) loss = std::max(loss, loss_of(i, c));
    primal += duals_.costs[i] * loss;
    for (size_t c = 0; c < duals_.classes; ++c) {
      gap += (duals_.bound(i, c) - duals_.values[i * duals_.classes + c]) * (loss - loss_of(i, c));
    }
  }
  return gap / primal;
}

}  // namespace wm::linear::joint
