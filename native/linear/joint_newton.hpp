// The method of multipliers with Newton steps, for Crammer and Singer's joint problem of all
// classes. It cares little for C or the columns' scales.
//
// Around the last duals, the loss is smoothed over a width of 1 / sharpness. Newton's method
// minimises that; its slopes become the new duals, and the width shrinks.
#pragma once

#include "linear/crammer_singer.hpp"
#include "linear/joint_hessian.hpp"
#include "linear/stopping.hpp"

namespace wm::linear::joint {

struct Settings {
  double sharpness, most_sharpness;
  bool has_free_intercept;  // or else the design's 1 is not used
  size_t most_factored;
};

class Newton {
 public:
  // It starts from the borrowed duals and point, and keeps them and the scores up to date. The
  // point has a line of the design's width for each class, and the scores are laid out as the
  // duals.
  Newton(Workers&, const Design&, const ClassDuals&, double* point, double* scores,
         const Settings&);

  // Takes the step that `stopping` has counted. Since judging a small problem costs more than a
  // step does, it takes up to `most_steps` in all while the optimum is plainly far.
  void advance(Workers&, Stopping&, size_t most_steps);
  bool is_advancing() const { return settings_.sharpness < settings_.most_sharpness; }

 private:
  void step(Workers&);
  void smooth(Workers&);
  double move(Workers&, const Vector& direction, double promise);
  Vector scores_of(Workers&, const double* point) const;
  Vector downhill(Workers&) const;
  Ties ties() const;
  double loss_of(size_t i, size_t c) const;
  double penalised_square(const double* point) const;
  double relative_gap(Workers&) const;

  const Design& design_;
  ClassDuals duals_;
  double *point_, *scores_;
  Settings settings_;
  size_t width_ = design_.width(), cells_ = duals_.rows * duals_.classes;

  Vector stiffness_;  // the sharpness times the costs
  Vector anchor_;     // the duals that the loss is smoothed around
  // The duals before their projection. They follow the steps, and so keep more digits than the
  // scores have.
  Vector wishes_;
  size_t steps_here_ = 0;
  bool is_solved_ = false;  // the smoothed problem, well enough to move on
};

}  // namespace wm::linear::joint
