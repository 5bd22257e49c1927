#include "kernel/dense_rows.hpp"

namespace wm {

std::unique_ptr<RowGram> dense_gram(Workers& workers, DenseView data, std::vector<double> shifts,
                                    Formula formula) {
  const auto make = [&]<template <class> class Pairing>() -> std::unique_ptr<RowGram> {
    using Rows = DenseRows<Pairing>;
    return std::make_unique<TiledGram<Rows>>(Rows(workers, data, std::move(shifts), formula));
  };
  return formula.by_difference ? with_differences(formula, make) : make.operator()<Products>();
}

}  // namespace wm
