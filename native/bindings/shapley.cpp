// Shapley values of kernel functions.
#include "explain/shapley.hpp"

#include "bindings/arrays.hpp"

namespace wm {
namespace {

using GameTerms = Array<const double, 4>;

Games games_of(const GameTerms& rows, const GameTerms& background, const Array<double, 3>& out) {
  for (size_t axis = 1; axis < 4; ++axis) {
    require(rows.shape(axis) == background.shape(axis), "the shapes do not agree");
  }
  require(rows.shape(1) == 1 || rows.shape(1) == 2, "there must be one layer or two");
  require_length(rows.size() / rows.shape(1), out);
  return {rows.data(),         background.data(), out.data(),    rows.shape(0),
          background.shape(0), rows.shape(1),     rows.shape(2), rows.shape(3)};
}

std::span<const double> cells_of(const auto& array) { return {array.data(), array.size()}; }

void of_exponentials(ThreadPool& pool, const GameTerms& rows, const GameTerms& background,
                     const Array<double, 3>& out, const Numbers& rates, const Numbers& weights,
                     const Counts& rule_starts, const Numbers& nodes, const Numbers& node_weights,
                     double tolerance) {
  require_length(rates.size(), weights);
  require_length(nodes.size(), node_weights);
  require_partition(rule_starts, nodes.size());
  require(rule_starts.size() > 1, "there is no rule");
  std::vector<Rule> rules;
  for (size_t at = 0; at + 1 < rule_starts.size(); ++at) {
    const size_t first = size_t(rule_starts(at)), size = size_t(rule_starts(at + 1)) - first;
    rules.push_back(
        {cells_of(nodes).subspan(first, size), cells_of(node_weights).subspan(first, size)});
  }
  Workers workers = pool.workers();
  shapley_of_exponentials(workers, games_of(rows, background, out), cells_of(rates),
                          cells_of(weights), rules, tolerance);
}

void of_power(ThreadPool& pool, const GameTerms& rows, const GameTerms& background,
              const Array<double, 3>& out, double offset, const Matrix& cumulants,
              const Matrix& slopes) {
  require_length(cumulants.size(), slopes);
  require(cumulants.shape(1) > 0, "the degree is zero");
  Workers workers = pool.workers();
  shapley_of_power(workers, games_of(rows, background, out), offset, cumulants.shape(1),
                   cells_of(cumulants), cells_of(slopes));
}

}  // namespace

void bind_shapley(nb::module_& module) {
  module.def("shapley_of_exponentials", &of_exponentials, "pool"_a, "rows"_a, "background"_a,
             "out"_a.noconvert(), "rates"_a, "weights"_a, "rule_starts"_a, "nodes"_a,
             "node_weights"_a, "tolerance"_a, Unlocked());
  module.def("shapley_of_power", &of_power, "pool"_a, "rows"_a, "background"_a, "out"_a.noconvert(),
             "offset"_a, "cumulants"_a, "slopes"_a, Unlocked());
}

}  // namespace wm
