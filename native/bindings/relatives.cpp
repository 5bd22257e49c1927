// The dense linear algebra of kernel ridge and kernel logistic regression.
#include <numeric>

#include "bindings/arrays.hpp"
#include "relatives/symmetric_tiles.hpp"
#include "solver/cholesky.hpp"

namespace wm {
namespace {

template <class T>
using Lines = nb::ndarray<T, nb::ndim<2>, nb::device::cpu>;

template <class T>
Strided<T> strided(const Lines<T>& lines) {
  const bool is_usable = (lines.shape(1) < 2 || lines.stride(1) == 1) && lines.stride(0) >= 0;
  require(is_usable || lines.size() == 0, "the rows are not contiguous");
  return {lines.data(), lines.shape(0), lines.shape(1), size_t(lines.stride(0))};
}

template <class T>
Strided<T> strided(const Lines<T>& lines, size_t rows, size_t columns) {
  require(lines.shape(0) == rows && lines.shape(1) == columns, "the shapes do not agree");
  return strided(lines);
}

std::vector<Index> every_row(const Gram& gram) {
  std::vector<Index> rows(gram.size());
  std::iota(rows.begin(), rows.end(), 0);
  return rows;
}

// The lines of `out` must have room for the padding of a block.
void require_padded(const Array<double, 2>& out, size_t lines, size_t columns) {
  require(out.shape(0) == lines && out.shape(1) >= round_up(columns, widest_panel),
          "there is no room for the entries");
}

template <class T>
void bind_precision(nb::module_& module, const char* tiles_name) {
  using Given = const Lines<const T>&;
  nb::class_<SymmetricTiles<T>>(module, tiles_name)
      .def(nb::init<const RowGram&, double, size_t>(), nb::keep_alive<1, 2>())
      .def("kept_bytes", &SymmetricTiles<T>::kept_bytes)
      .def(
          "times",
          [](SymmetricTiles<T>& tiles, ThreadPool& pool, const Lines<const double>& vectors,
             const Lines<double>& out) {
            Workers workers = pool.workers();
            tiles.times(workers, strided(vectors, out.shape(0), tiles.size()),
                        strided(out, out.shape(0), tiles.size()));
          },
          "pool"_a, "vectors"_a.noconvert(), "out"_a.noconvert(), Unlocked());
  module.def(
      "add_product",
      [](ThreadPool& pool, Given a, Given b, const Lines<T>& out) {
        Workers workers = pool.workers();
        MatrixProducts<T>::add(workers, strided(a), strided(b, a.shape(1), b.shape(1)),
                               strided(out, a.shape(0), b.shape(1)));
      },
      "pool"_a, "a"_a.noconvert(), "b"_a.noconvert(), "out"_a.noconvert(), Unlocked());
  module.def(
      "add_inner_products",
      [](ThreadPool& pool, Given a, Given b, const Lines<double>& out) {
        Workers workers = pool.workers();
        MatrixProducts<T>::add_transposed(workers, strided(a), strided(b, b.shape(0), a.shape(1)),
                                          strided(out, a.shape(0), b.shape(0)));
      },
      "pool"_a, "a"_a.noconvert(), "b"_a.noconvert(), "out"_a.noconvert(), Unlocked());
  module.def(
      "weighted_grams",
      [](ThreadPool& pool, Given a, Given weights, const Lines<double>& out) {
        const size_t count = weights.shape(0), size = a.shape(0);
        Workers workers = pool.workers();
        MatrixProducts<T>::weighted_grams(workers, strided(a), strided(weights, count, a.shape(1)),
                                          strided(out, count * size, size));
      },
      "pool"_a, "a"_a.noconvert(), "weights"_a.noconvert(), "out"_a.noconvert(), Unlocked());
}

void kernel_lines(ThreadPool& pool, const RowGram& gram, const Array<const Index>& rows,
                  const Array<const Index>& columns, const Array<double, 2>& out) {
  require_below(gram.size(), rows);
  require_below(gram.size(), columns);
  require_padded(out, rows.size(), columns.size());
  Workers workers = pool.workers();
  gram.cross(workers, gram, {columns.data(), columns.size()}, {rows.data(), rows.size()},
             out.data(), out.shape(1));
}

void kernel_matrix(ThreadPool& pool, const RowGram& gram, const Array<const Index>& rows,
                   const Array<double, 2>& out) {
  require_below(gram.size(), rows);
  require_padded(out, rows.size(), rows.size());
  Workers workers = pool.workers();
  gram.block(workers, {rows.data(), rows.size()}, out.data(), out.shape(1));
}

void kernel_diagonal(ThreadPool& pool, const RowGram& gram, const Array<double>& out) {
  require_length(gram.size(), out);
  constexpr size_t side = 32, stride = round_up(side, widest_panel);
  const std::vector<Index> rows = every_row(gram);
  pool.workers().for_each(round_up(rows.size(), side) / side, [&](size_t part, Workers& own) {
    const size_t first = part * side, count = std::min(side, rows.size() - first);
    Aligned<double> block(side * stride);
    gram.block(own, Indices(rows).subspan(first, count), block.data(), stride);
    for (size_t i = 0; i < count; ++i) out(first + i) = block[i * stride + i];
  });
}

// The typical error of a float32 entry, which is infinite if any row is out of range.
double typical_single_error(const RowGram& gram) {
  double sum = 0;
  for (const Index row : every_row(gram)) {
    const double reach = gram.reach(row);
    sum += gram.error(Precision::float32, row, reach * reach, reach);
  }
  return typical_share * sum / double(gram.size());
}

bool factorise(ThreadPool& pool, const Lines<double>& matrix) {
  const Strided<double> square = strided(matrix, matrix.shape(0), matrix.shape(0));
  Workers workers = pool.workers();
  return Triangle{square.values, square.rows, square.stride}.factorise(workers,
                                                                       Triangle::BadPivot::fail);
}

void solve_factored(ThreadPool& pool, const Lines<const double>& factor,
                    const Lines<double>& rows) {
  const Strided<double> x = strided(rows);
  Workers workers = pool.workers();
  solve_rows(workers, strided(factor, x.columns, x.columns), x);
}

}  // namespace

void bind_relatives(nb::module_& module) {
  bind_precision<float>(module, "SingleTiles");
  bind_precision<double>(module, "DoubleTiles");
  module.def("kernel_lines", &kernel_lines, "pool"_a, "gram"_a, "rows"_a, "columns"_a,
             "out"_a.noconvert(), Unlocked());
  module.def("kernel_matrix", &kernel_matrix, "pool"_a, "gram"_a, "rows"_a, "out"_a.noconvert(),
             Unlocked());
  module.def("kernel_diagonal", &kernel_diagonal, "pool"_a, "gram"_a, "out"_a.noconvert(),
             Unlocked());
  module.def("single_error", &typical_single_error, Unlocked());
  module.def("factorise", &factorise, "pool"_a, "matrix"_a.noconvert(), Unlocked());
  module.def("solve_factored", &solve_factored, "pool"_a, "factor"_a.noconvert(),
             "rows"_a.noconvert(), Unlocked());
}

}  // namespace wm
