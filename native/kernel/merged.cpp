// Kernels of differences on sparse rows that are too wide to expand.
//
// Each side row is merged with a vector's worth of rows at once, over the columns that any of them
// has. A column where both rows are zero changes no fold.
#include "kernel/pairing.hpp"
#include "kernel/sparse_store.hpp"
#include "kernel/unfused_gram.hpp"

namespace wm {
namespace {

// A few rows, one to a lane, on the sorted union of their columns.
template <class T>
struct Bundle {
  std::vector<Index> columns;
  Aligned<T> values;

  Bundle(const SparseStore& store, Indices rows) {
    for (const Index i : rows) {
      columns.insert(columns.end(), store.row(i).columns, store.row(i).columns + store.row(i).size);
    }
    std::ranges::sort(columns);
    columns.erase(std::unique(columns.begin(), columns.end()), columns.end());
    values.assign(columns.size() * lanes<T>, 0);
    for (size_t lane = 0; lane < rows.size(); ++lane) {
      const SparseRow row = store.row(rows[lane]);
      for (size_t e = 0, at = 0; e < row.size; ++e) {
        while (columns[at] != row.columns[e]) ++at;
        values[at * lanes<T> + lane] = T(row.values[e]);
      }
    }
  }

  template <class Pairing>
  Vec<T> fold_with(const SparseRow& row, const Pairing& pairing) const {
    Vec<T> result = splat(Pairing::start);
    // Leaves a lane exactly as it is where both rows are zero, whatever its neighbours hold.
    const auto fold = [&](Vec<T> x, T z) {
      const Vec<T> folded = pairing.fold(result, x, splat(z));
      result = x == z ? result : folded;
    };
    size_t at = 0;
    for (size_t e = 0; e < row.size; ++e) {
      for (; at < columns.size() && columns[at] < row.columns[e]; ++at) fold(column(at), 0);
      const bool shared = at < columns.size() && columns[at] == row.columns[e];
      fold(shared ? column(at++) : Vec<T>{}, T(row.values[e]));
    }
    for (; at < columns.size(); ++at) fold(column(at), 0);
    return pairing.finish(result);
  }

  Vec<T> column(size_t at) const { return load(values.data() + at * lanes<T>); }
};

template <template <class> class Pairing>
class MergedGram final : public Unfused<MergedGram<Pairing>> {
 public:
  MergedGram(SparseStore store, Formula formula) : store_(std::move(store)), formula_(formula) {}

  size_t size() const override { return store_.sizes.size(); }
  double reach(Index) const override { return 1; }
  // float32 would save little, as a wider bundle has more columns.
  double error(Precision precision, Index row, double mass, double travel) const override {
    if (precision == Precision::float32) return std::numeric_limits<double>::infinity();
    return formula_.error(precision, {0, store_.sizes[size_t(row)].terms}, mass, travel);
  }

  template <class T>
  void fill(Workers& workers, const MergedGram& queries, Indices across, Indices down, T* out,
            size_t stride) const {
    const Pairing<T> pairing(formula_);
    with_outer<Pairing, T>(formula_, [&](auto outer) {
      for (size_t at = 0; at < across.size(); at += lanes<T>) {
        workers.checkpoint();
        const Bundle<T> bundle(queries.store_,
                               across.subspan(at, std::min(lanes<T>, across.size() - at)));
        for (size_t j = 0; j < down.size(); ++j) {
          Vec<T> entries[1] = {bundle.fold_with(store_.row(down[j]), pairing)};
          outer(entries);
          store(out + j * stride + at, entries[0]);
        }
      }
    });
  }

 private:
  SparseStore store_;
  Formula formula_;
};

}  // namespace

std::unique_ptr<RowGram> merged_gram(SparseStore store, Formula formula) {
  if (store.width() > 0) throw std::invalid_argument("rows to be merged must have no head");
  return with_differences(formula,
                          [&]<template <class> class Pairing>() -> std::unique_ptr<RowGram> {
                            return std::make_unique<MergedGram<Pairing>>(std::move(store), formula);
                          });
}

}  // namespace wm
