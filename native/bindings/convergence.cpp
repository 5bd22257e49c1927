// The solver loop's arithmetic. In NumPy, its many short calls would be a third of a small fit.
#include "solver/convergence.hpp"
#include "bindings/arrays.hpp"
#include "solver/optimality.hpp"
#include "solver/precision.hpp"

namespace wm {
namespace {

// Calls visit(problem, its place in `chosen`) for each chosen problem.
template <class Visit>
void for_chosen(const ConvergenceMonitor& monitor, const Counts& chosen, Visit visit) {
  require_below(monitor.size(), chosen);
  for (size_t at = 0; at < chosen.size(); ++at) visit(size_t(chosen(at)), at);
}

template <bool (ConvergenceMonitor::*Question)(size_t, double) const>
void ask_of_each(const ConvergenceMonitor& monitor, const Numbers& tols,
                 const Array<bool>& answers) {
  require_length(monitor.size(), tols, answers);
  for (size_t p = 0; p < monitor.size(); ++p) answers(p) = (monitor.*Question)(p, tols(p));
}

// Calls visit(a view of a problem, its number) for each problem.
template <class Visit>
void for_problems(const Counts& starts, const Numbers& linear, const Numbers& low,
                  const Numbers& high, const Groups& group, const Numbers& beta,
                  const Numbers& neg_gradient, Visit visit) {
  require_length(beta.size(), linear, low, high, group, neg_gradient);
  require_partition(starts, beta.size());
  for (size_t p = 0; p + 1 < starts.size(); ++p) {
    const std::int64_t at = starts(p);
    visit(ProblemView{size_t(starts(p + 1) - at), linear.data() + at, low.data() + at,
                      high.data() + at, group.data() + at, beta.data() + at,
                      neg_gradient.data() + at},
          p);
  }
}

// `out` is (top, bottom and offset; groups; problems).
void balance(const Counts& starts, const Numbers& linear, const Numbers& low, const Numbers& high,
             const Groups& group, const Numbers& beta, const Numbers& neg_gradient,
             const Array<double, 3>& out) {
  require(out.shape(0) == 3 && out.shape(2) + 1 == starts.size(), "the result has the wrong shape");
  for_problems(starts, linear, low, high, group, beta, neg_gradient,
               [&](const ProblemView& own, size_t p) {
                 for (size_t g = 0; g < out.shape(1); ++g) {
                   const auto [top, bottom, offset] = own.balance(std::uint8_t(g));
                   out(0, g, p) = top;
                   out(1, g, p) = bottom;
                   out(2, g, p) = offset;
                 }
               });
}

// `offsets` is (groups, problems), and `out` is (dual and gap; problems).
void objectives(const Counts& starts, const Numbers& linear, const Numbers& low,
                const Numbers& high, const Groups& group, const Numbers& beta,
                const Numbers& neg_gradient, const Matrix& offsets, const Array<double, 2>& out) {
  require(offsets.shape(0) > 0 && offsets.shape(1) + 1 == starts.size(), "an offset is missing");
  require(out.shape(0) == 2 && out.shape(1) + 1 == starts.size(), "the result has the wrong shape");
  for_problems(
      starts, linear, low, high, group, beta, neg_gradient, [&](const ProblemView& own, size_t p) {
        const auto [dual, gap] = own.objectives({offsets(0, p), offsets(offsets.shape(0) - 1, p)});
        out(0, p) = dual;
        out(1, p) = gap;
      });
}

}  // namespace

void bind_convergence(nb::module_& module) {
  module.def("balance", &balance, "starts"_a, "linear"_a, "low"_a, "high"_a, "group"_a, "beta"_a,
             "neg_gradient"_a, "out"_a.noconvert(), Unlocked());
  module.def("objectives", &objectives, "starts"_a, "linear"_a, "low"_a, "high"_a, "group"_a,
             "beta"_a, "neg_gradient"_a, "offsets"_a, "out"_a.noconvert(), Unlocked());
  nb::class_<ConvergenceMonitor>(module, "ConvergenceMonitor")
      .def(
          "__init__",
          [](ConvergenceMonitor* monitor, const Array<double, 2>& figures,
             const Array<std::int64_t, 2>& counts, std::int64_t most_steps) {
            const size_t count = figures.shape(1);
            require(figures.size() == 3 * count && counts.size() == 2 * count,
                    "a column is missing");
            double* tol = figures.data();
            new (monitor) ConvergenceMonitor(
                count, {tol, tol + count, tol + 2 * count, counts.data(), counts.data() + count},
                most_steps);
          },
          "figures"_a.noconvert(), "counts"_a.noconvert(), "most_steps"_a, nb::keep_alive<1, 2>(),
          nb::keep_alive<1, 3>())
      .def("note",
           [](ConvergenceMonitor& monitor, const Counts& chosen, const Numbers& violation,
              const Numbers& rounding) {
             require_length(chosen.size(), violation, rounding);
             for_chosen(monitor, chosen,
                        [&](size_t p, size_t at) { monitor.note(p, violation(at), rounding(at)); });
           })
      .def("record",
           [](ConvergenceMonitor& monitor, const Counts& chosen, const Counts& steps,
              const Numbers& decrease) {
             require_length(chosen.size(), steps, decrease);
             for_chosen(monitor, chosen,
                        [&](size_t p, size_t at) { monitor.record(p, steps(at), decrease(at)); });
           })
      .def(
          "seems_over",
          [](const ConvergenceMonitor& monitor, const Counts& chosen, const Array<bool>& out) {
            require_length(chosen.size(), out);
            for_chosen(monitor, chosen,
                       [&](size_t p, size_t at) { out(at) = monitor.seems_over(p); });
          },
          "chosen"_a, "out"_a.noconvert())
      .def("judge",
           [](ConvergenceMonitor& monitor, const Counts& chosen, bool time_is_up) {
             for_chosen(monitor, chosen, [&](size_t p, size_t) { monitor.judge(p, time_is_up); });
           })
      .def("proves", &ask_of_each<&ConvergenceMonitor::proves>, "tols"_a, "out"_a.noconvert())
      .def("can_never_prove", &ask_of_each<&ConvergenceMonitor::can_never_prove>, "tols"_a,
           "out"_a.noconvert());

  module.attr("least_float32_tol") = PrecisionRule::least_tol;
  module.attr("typical_share") = typical_share;
  nb::class_<PrecisionRule>(module, "PrecisionRule")
      .def(nb::init<>())
      .def_prop_ro("is_float32", &PrecisionRule::is_float32)
      .def("give_up", &PrecisionRule::give_up)
      .def("note_problem", &PrecisionRule::note_problem, "tol"_a, "widest"_a, "unit_error"_a)
      .def("note_added_error", &PrecisionRule::note_added_error, "violation"_a, "bound"_a)
      .def("note_block", &PrecisionRule::note_block, "has_succeeded"_a)
      .def("restart", &PrecisionRule::restart, "violation"_a)
      .def("note_round", &PrecisionRule::note_round, "violation"_a, "bound"_a, "sweep_rounds"_a)
      .def("note_recheck", &PrecisionRule::note_recheck, "violation"_a, "tol"_a, "was_shrunk"_a);
}

}  // namespace wm
