#include <numeric>

#include "bindings/arrays.hpp"
#include "kernel/gram.hpp"
#include "kernel/pruned_expansion.hpp"

namespace wm {
namespace {

ColumnPlan plan(const Counts& head, const Numbers& shifts) {
  require(shifts.size() <= head.size(), "only head columns can be shifted");
  return {copy(head), copy(shifts)};
}

std::vector<Term> terms_of(const RowGram& gram, const Array<const Index>& rows,
                           const Array<const Index>& outputs, const Numbers& weights,
                           size_t count) {
  require_length(rows.size(), outputs, weights);
  require_below(gram.size(), rows);
  require_below(count, outputs);
  std::vector<Term> terms(rows.size());
  for (size_t t = 0; t < terms.size(); ++t) terms[t] = {rows(t), outputs(t), weights(t)};
  return terms;
}

// A matrix that Python evaluates: see CalledKernel in _engines/called_kernel.py. Rounding its
// entries would save nothing, so it declares float32 useless, and is never asked for it.
class CalledGram final : public Gram {
 public:
  // `unit` is the share of an entry that may be noise.
  CalledGram(size_t rows, nb::callable block, nb::callable times, double unit)
      : unit_(unit), rows_(rows), block_(std::move(block)), times_(std::move(times)) {}

  size_t size() const override { return rows_; }
  double entries_per_fetch() const override { return 1; }
  double reach(Index) const override { return 1; }
  double error(Precision precision, Index, double mass, double) const override {
    return precision == Precision::float64 ? unit_ * mass : std::numeric_limits<double>::infinity();
  }

  void block(Workers&, Indices, float*, size_t) const override {
    throw std::logic_error("a called kernel has no float32 blocks");
  }
  void block(Workers&, Indices rows, double* out, size_t stride) const override {
    HeldGil locked;
    const auto values = nb::cast<Matrix>(called(block_, copied(rows)));
    require_length(rows.size() * rows.size(), values);
    for (size_t j = 0; j < rows.size(); ++j) {
      std::copy_n(values.data() + j * rows.size(), rows.size(), out + j * stride);
    }
  }

  void times(Workers&, Precision, Indices rows, std::span<const Term> terms, double* value,
             double* errors) const override {
    if (terms.empty()) return void(std::fill_n(errors, rows.size(), 0.0));
    std::vector<Index> others;
    std::vector<double> weights;
    for (const Term& term : terms) {
      others.push_back(term.row);
      weights.push_back(term.weight);
    }
    HeldGil locked;
    const auto sums = nb::cast<Matrix>(
        called(times_, copied(rows), copied<Index>(others), copied<double>(weights)));
    require_length(2 * rows.size(), sums);
    for (size_t i = 0; i < rows.size(); ++i) {
      value[i] += sums.data()[i];
      errors[i] = error(Precision::float64, rows[i], sums.data()[rows.size() + i], 0);
    }
  }

 private:
  static nb::object called(const nb::callable& function, const auto&... arguments) {
    return sleeping_at_exit([&] { return function(arguments...); });
  }

  template <class T>
  static nb::object copied(std::span<const T> items) {
    return nb::ndarray<nb::numpy, const T>(items.data(), {items.size()}).cast(nb::rv_policy::copy);
  }

  double unit_;
  size_t rows_;
  nb::callable block_, times_;
};

void take_rows(ThreadPool& pool, const Matrix& data, const Array<const Index>& rows,
               const Array<double, 2>& out) {
  const size_t width = data.shape(1);
  require_below(data.shape(0), rows);
  require_length(rows.size() * width, out);
  pool.workers().for_ranges(
      rows.size(), 4.0 * double(width), [&](size_t first, size_t last, Workers&) {
        for (size_t at = first; at < last; ++at) {
          std::copy_n(data.data() + size_t(rows(at)) * width, width, out.data() + at * width);
        }
      });
}

}  // namespace

void bind_kernels(nb::module_& module) {
  nb::enum_<Formula::Kind>(module, "Kind")
      .value("polynomial", Formula::Kind::polynomial)
      .value("gaussian", Formula::Kind::gaussian)
      .value("sigmoid", Formula::Kind::sigmoid)
      .value("laplacian", Formula::Kind::laplacian)
      .value("spline", Formula::Kind::spline);
  nb::enum_<Precision>(module, "Precision")
      .value("float32", Precision::float32)
      .value("float64", Precision::float64);
  nb::class_<Formula>(module, "Formula").def(nb::init<Formula::Kind, double, double, int, bool>());
  nb::class_<Gram>(module, "Gram")
      .def_prop_ro("entry_cycles", &Gram::entry_cycles)
      .def_prop_ro("entries_per_fetch", &Gram::entries_per_fetch);

  nb::class_<RowGram, Gram>(module, "RowGram")
      .def("largest_square",
           [](const RowGram& gram) {
             double largest = 0;
             for (Index row = 0; row < Index(gram.size()); ++row)
               largest = std::max(largest, gram.square(row));
             return largest;
           })
      .def(
          "expansion",
          [](const RowGram& gram, Precision precision, const Array<const Index>& rows,
             const Array<const Index>& outputs, const Numbers& weights, size_t count) {
            return gram.expansion(precision, terms_of(gram, rows, outputs, weights, count), count);
          },
          nb::keep_alive<0, 1>(), Unlocked())
      .def(
          "pruned_expansion",
          [](const RowGram& gram, ThreadPool& pool, const Matrix& data, double gamma,
             Precision precision, const Array<const Index>& rows, const Array<const Index>& outputs,
             const Numbers& weights, size_t count) {
            require(data.shape(0) == gram.size() && data.size() > 0,
                    "the data does not belong to the matrix");
            Workers workers = pool.workers();
            return PrunedExpansion::make(workers, gram, view(data), gamma, precision,
                                         terms_of(gram, rows, outputs, weights, count), count);
          },
          nb::keep_alive<0, 1>(), Unlocked());

  nb::class_<Expansion>(module, "Expansion")
      .def(
          "evaluate",
          [](const Expansion& expansion, ThreadPool& pool, const RowGram& queries,
             const Array<double, 2>& value, const Array<double, 2>& error) {
            require_length(expansion.outputs() * queries.size(), value, error);
            Workers workers = pool.workers();
            std::vector<Index> rows(queries.size());
            std::iota(rows.begin(), rows.end(), 0);
            expansion.evaluate(workers, queries, rows, value.data(), error.data());
          },
          "pool"_a, "queries"_a, "value"_a.noconvert(), "error"_a.noconvert(), Unlocked());
  nb::class_<PrunedExpansion>(module, "PrunedExpansion")
      .def(
          "evaluate",
          [](const PrunedExpansion& expansion, ThreadPool& pool, const RowGram& queries,
             const Matrix& data, const Array<double, 2>& value, const Array<double, 2>& error) {
            require_length(expansion.outputs() * queries.size(), value, error);
            require(data.shape(0) == queries.size() && data.shape(1) == expansion.columns(),
                    "the data does not belong to the queries");
            Workers workers = pool.workers();
            expansion.evaluate(workers, queries, view(data), value.data(), error.data());
          },
          "pool"_a, "queries"_a, "data"_a, "value"_a.noconvert(), "error"_a.noconvert(),
          Unlocked());

  module.def(
      "dense_gram",
      [](ThreadPool& pool, const Matrix& rows, const Numbers& shifts, Formula formula) {
        Workers workers = pool.workers();
        return dense_gram(workers, view(rows), copy(shifts), formula);
      },
      "pool"_a, "rows"_a.noconvert(), "shifts"_a, "formula"_a, nb::keep_alive<0, 2>(), Unlocked());
  module.def(
      "sparse_gram_of_dense",
      [](ThreadPool& pool, const Matrix& rows, const Counts& head, const Numbers& shifts,
         Formula formula) {
        Workers workers = pool.workers();
        return sparse_gram(workers, view(rows), plan(head, shifts), formula);
      },
      Unlocked());
  module.def(
      "sparse_gram",
      [](ThreadPool& pool, const Numbers& values, const Counts& columns, const Counts& starts,
         const Counts& head, const Numbers& shifts, Formula formula) {
        const CsrView rows = view(values, columns, starts);
        Workers workers = pool.workers();
        return sparse_gram(workers, rows, plan(head, shifts), formula);
      },
      Unlocked());
  module.def(
      "precomputed_gram",
      [](const Matrix& matrix, double asymmetry) {
        require(matrix.shape(0) == matrix.shape(1), "the kernel matrix is not square");
        return precomputed_gram(view(matrix), asymmetry);
      },
      "matrix"_a.noconvert(), "asymmetry"_a, nb::keep_alive<0, 1>());
  module.def("take_rows", &take_rows, "pool"_a, "data"_a.noconvert(), "rows"_a, "out"_a.noconvert(),
             Unlocked());
  module.def("constant_gram", &constant_gram);
  module.def("combined_gram", &combined_gram, nb::keep_alive<0, 1>(), nb::keep_alive<0, 2>(),
             Unlocked());
  module.def("tanimoto_gram", &tanimoto_gram, nb::keep_alive<0, 1>());
  module.def("called_gram",
             [](size_t rows, nb::callable block, nb::callable times,
                double unit) -> std::unique_ptr<Gram> {
               return std::make_unique<CalledGram>(rows, std::move(block), std::move(times), unit);
             });
}

}  // namespace wm
