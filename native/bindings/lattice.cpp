#include "kernel/lattice.hpp"

#include "bindings/arrays.hpp"

namespace wm {
namespace {

std::unique_ptr<RowGram> on_lattice(ThreadPool& pool, Lattice lattice, Formula formula,
                                    const Array<bool>& is_stray, size_t width, auto rows) {
  require(has_lattice_tiles(), "this processor has no integer tiles");
  require(!formula.by_difference, "integer tiles work by products");
  require(lattice.cells != Lattice::Cells::bits || formula.kind == Formula::Kind::gaussian,
          "bits need a Gaussian");
  require(0 < width && width <= 1 << 16, "the rows are too wide for integer tiles");
  require_length(rows.rows, is_stray);
  Workers workers = pool.workers();
  return lattice_gram(workers, rows, width, lattice, formula, is_stray.data());
}

}  // namespace

void bind_lattice(nb::module_& module) {
  module.attr("has_lattice_tiles") = has_lattice_tiles();
  nb::enum_<Lattice::Cells>(module, "Cells")
      .value("bits", Lattice::Cells::bits)
      .value("bytes", Lattice::Cells::bytes)
      .value("shorts", Lattice::Cells::shorts);
  nb::class_<Lattice>(module, "Lattice").def(nb::init<Lattice::Cells, double, double, double>());
  module.def(
      "lattice_gram",
      [](ThreadPool& pool, Lattice lattice, Formula formula, const Array<bool>& is_stray,
         size_t width, const Matrix& rows) {
        require(rows.shape(1) == width, "the rows differ in width");
        return on_lattice(pool, lattice, formula, is_stray, width, view(rows));
      },
      Unlocked());
  module.def(
      "lattice_gram",
      [](ThreadPool& pool, Lattice lattice, Formula formula, const Array<bool>& is_stray,
         size_t width, const Numbers& values, const Counts& columns, const Counts& starts) {
        require(lattice.origin == 0, "sparse rows need an origin of zero");
        return on_lattice(pool, lattice, formula, is_stray, width,
                          view(values, columns, starts, width));
      },
      Unlocked());
  module.def("two_precision_gram", &two_precision_gram, nb::keep_alive<0, 1>(),
             nb::keep_alive<0, 2>());
}

}  // namespace wm
