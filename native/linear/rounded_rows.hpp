// A dense design's rows in float32, for products that only steer: they read half the memory.
//
// The arithmetic is float64, so that the product stays that of one symmetric matrix.
#pragma once

#include <mutex>

#include "linear/design.hpp"

namespace wm {

class RoundedRows {
 public:
  // The copy is made on first use, by one of the problems that share it.
  explicit RoundedRows(const Design&);

  // Returns A' diag(rates) A direction, where A has these rows. Each is read from memory once.
  Vector gram_times(Workers&, Indices rows, const Vector& rates, const Vector& direction);
  // Roughly what that costs for each row. Memory sets the pace, however many threads there are.
  static double row_cycles(const Design& design) { return 20 + 1.1 * double(design.width()); }

 private:
  void fill(Workers&);

  const Design& design_;
  size_t stride_;
  std::mutex filling_;
  bool is_filled_ = false;
  Vector norms_;           // with the 1
  Aligned<float> values_;  // each row over its norm, which keeps it within float32's range
};

}  // namespace wm
