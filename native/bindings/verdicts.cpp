// The solver loop's arithmetic. In NumPy, its many short calls would be a third of a small fit.
#include "bindings/arrays.hpp"
#include "solver/ledger.hpp"
#include "solver/optimality.hpp"

namespace wm {
namespace {

using Groups = Array<const std::uint8_t>;

// Calls visit(problem, its place in `chosen`) for each chosen problem.
template <class Visit>
void for_chosen(const Ledger& ledger, const Counts& chosen, Visit visit) {
  require_below(ledger.size(), chosen);
  for (size_t at = 0; at < chosen.size(); ++at) visit(size_t(chosen(at)), at);
}

template <bool (Ledger::*Question)(size_t, double) const>
void ask_of_each(const Ledger& ledger, const Numbers& tols, const Array<bool>& answers) {
  require_length(ledger.size(), tols, answers);
  for (size_t p = 0; p < ledger.size(); ++p) answers(p) = (ledger.*Question)(p, tols(p));
}

// Calls visit(a problem's reading, its number) for each problem.
template <class Visit>
void for_readings(const Counts& starts, const Numbers& linear, const Numbers& low,
                  const Numbers& high, const Groups& group, const Numbers& beta,
                  const Numbers& gain, Visit visit) {
  require_length(beta.size(), linear, low, high, group, gain);
  require_partition(starts, beta.size());
  for (size_t p = 0; p + 1 < starts.size(); ++p) {
    const std::int64_t at = starts(p);
    visit(Reading{size_t(starts(p + 1) - at), linear.data() + at, low.data() + at, high.data() + at,
                  group.data() + at, beta.data() + at, gain.data() + at},
          p);
  }
}

// `out` is (top, bottom and level; groups; problems).
void balance(const Counts& starts, const Numbers& linear, const Numbers& low, const Numbers& high,
             const Groups& group, const Numbers& beta, const Numbers& gain,
             const Array<double, 3>& out) {
  require(out.shape(0) == 3 && out.shape(2) + 1 == starts.size(), "the result has the wrong shape");
  for_readings(starts, linear, low, high, group, beta, gain, [&](const Reading& own, size_t p) {
    for (size_t g = 0; g < out.shape(1); ++g) {
      const auto [top, bottom, level] = own.balance(std::uint8_t(g));
      out(0, g, p) = top;
      out(1, g, p) = bottom;
      out(2, g, p) = level;
    }
  });
}

// `levels` is (groups, problems), and `out` is (dual and gap; problems).
void objectives(const Counts& starts, const Numbers& linear, const Numbers& low,
                const Numbers& high, const Groups& group, const Numbers& beta, const Numbers& gain,
                const Matrix& levels, const Array<double, 2>& out) {
  require(levels.shape(0) > 0 && levels.shape(1) + 1 == starts.size(), "a level is missing");
  require(out.shape(0) == 2 && out.shape(1) + 1 == starts.size(), "the result has the wrong shape");
  for_readings(starts, linear, low, high, group, beta, gain, [&](const Reading& own, size_t p) {
    const auto [dual, gap] = own.objectives({levels(0, p), levels(levels.shape(0) - 1, p)});
    out(0, p) = dual;
    out(1, p) = gap;
  });
}

}  // namespace

void bind_verdicts(nb::module_& module) {
  module.def("balance", &balance, "starts"_a, "linear"_a, "low"_a, "high"_a, "group"_a, "beta"_a,
             "gain"_a, "out"_a.noconvert(), Unlocked());
  module.def("objectives", &objectives, "starts"_a, "linear"_a, "low"_a, "high"_a, "group"_a,
             "beta"_a, "gain"_a, "levels"_a, "out"_a.noconvert(), Unlocked());
  nb::class_<Ledger>(module, "Ledger")
      .def(
          "__init__",
          [](Ledger* ledger, const Array<double, 2>& figures, const Array<std::int64_t, 2>& counts,
             std::int64_t most_steps) {
            const size_t count = figures.shape(1);
            require(figures.size() == 3 * count && counts.size() == 2 * count,
                    "a column is missing");
            double* tol = figures.data();
            new (ledger) Ledger(
                count, {tol, tol + count, tol + 2 * count, counts.data(), counts.data() + count},
                most_steps);
          },
          "figures"_a.noconvert(), "counts"_a.noconvert(), "most_steps"_a, nb::keep_alive<1, 2>(),
          nb::keep_alive<1, 3>())
      .def("note",
           [](Ledger& ledger, const Counts& chosen, const Numbers& violation,
              const Numbers& rounding) {
             require_length(chosen.size(), violation, rounding);
             for_chosen(ledger, chosen,
                        [&](size_t p, size_t at) { ledger.note(p, violation(at), rounding(at)); });
           })
      .def("record",
           [](Ledger& ledger, const Counts& chosen, const Counts& steps, const Numbers& decrease) {
             require_length(chosen.size(), steps, decrease);
             for_chosen(ledger, chosen,
                        [&](size_t p, size_t at) { ledger.record(p, steps(at), decrease(at)); });
           })
      .def(
          "seems_over",
          [](const Ledger& ledger, const Counts& chosen, const Array<bool>& out) {
            require_length(chosen.size(), out);
            for_chosen(ledger, chosen,
                       [&](size_t p, size_t at) { out(at) = ledger.seems_over(p); });
          },
          "chosen"_a, "out"_a.noconvert())
      .def("judge",
           [](Ledger& ledger, const Counts& chosen, bool time_is_up) {
             for_chosen(ledger, chosen, [&](size_t p, size_t) { ledger.judge(p, time_is_up); });
           })
      .def("proves", &ask_of_each<&Ledger::proves>, "tols"_a, "out"_a.noconvert())
      .def("can_never_prove", &ask_of_each<&Ledger::can_never_prove>, "tols"_a,
           "out"_a.noconvert());
}

}  // namespace wm
