// Sums over data with many equal rows, in which each row's first copy stands for the others.
#include <numeric>

#include "kernel/column_table.hpp"
#include "kernel/wrapper.hpp"
#include "support/pieces.hpp"

namespace wm {
namespace {

constexpr double most_distinct_share = 0.9;
// With fewer, finding the distinct rows would cost more than their entries do.
constexpr size_t least_terms = 48;

class DistinctGram final : public Wrapper {
 public:
  // `original` has each row's first copy, which may be itself.
  DistinctGram(const Gram& inner, std::vector<Index> original)
      : Wrapper(inner), original_(std::move(original)) {}

  void times(Workers& workers, Precision precision, Indices rows, std::span<const Term> terms,
             double* value, double* error) const override {
    summation(rows)(workers, precision, terms, value, error);
  }

  Summation summation(Indices rows) const override {
    return [this, rows, all = inner_.summation(rows), distinct = std::shared_ptr<Distinct>()](
               Workers& workers, Precision precision, std::span<const Term> terms, double* value,
               double* error) mutable {
      if (!distinct && terms.size() < least_terms)
        return all(workers, precision, terms, value, error);
      if (!distinct) distinct = among(rows);
      Aligned<double> sums = zeros(workers, distinct->rows.size()), errors(sums.size());
      distinct->add(workers, precision, merged(precision, terms), sums.data(), errors.data());
      add_by_place(workers, distinct->places, sums.data(), errors.data(), value, error);
    };
  }

 private:
  struct Distinct {
    Aligned<Index> rows, places;  // the latter for each row that was asked for
    Summation add;
  };

  std::shared_ptr<Distinct> among(Indices rows) const {
    auto distinct = std::make_shared<Distinct>();
    distinct->rows.resize(rows.size());
    distinct->places.resize(rows.size());
    Numbering numbers(original_, rows.size());
    for (size_t i = 0; i < rows.size(); ++i) {
      distinct->places[i] = numbers.of(rows[i]);
      distinct->rows[size_t(distinct->places[i])] = rows[i];
    }
    distinct->rows.resize(numbers.size());
    distinct->add = inner_.summation(distinct->rows);
    return distinct;
  }

  // The inner matrix accounts for a weight's last rounding alone, so the others are made good. In
  // float64 the signs stay apart: whoever sums the model's terms loses digits where they cancel,
  // and the error must say so.
  std::vector<Term> merged(Precision precision, std::span<const Term> terms) const {
    std::vector<Term> merged;
    std::vector<double> lost;
    const auto merge = [&](auto is_wanted) {
      const size_t first = merged.size();
      Numbering numbers(original_, terms.size());
      for (const Term& term : terms) {
        if (!is_wanted(term.weight)) continue;
        const size_t place = first + size_t(numbers.of(term.row));
        if (place == merged.size()) {
          merged.push_back({term.row, 0, 0});
          lost.push_back(0);
        }
        const double before = merged[place].weight, sum = before + term.weight;
        const double added = sum - before;
        lost[place] += (before - (sum - added)) + (term.weight - added);
        merged[place].weight = sum;
      }
    };
    if (precision == Precision::float64) {
      merge([](double weight) { return weight < 0; });
      merge([](double weight) { return !(weight < 0); });
    } else {
      merge([](double) { return true; });
    }
    for (size_t place = 0; place < merged.size(); ++place) merged[place].weight += lost[place];
    return merged;
  }

  // Numbers the distinct rows of a list in the order in which they come.
  class Numbering {
   public:
    // A long list repays a place for every row, which is quicker than a search.
    Numbering(Indices original, size_t length)
        : original_(original),
          by_row_(64 * length > original.size() ? original.size() : 0, -1),
          searched_(by_row_.empty() ? length : 0) {}

    Index of(Index row) {
      const Index original = original_[size_t(row)];
      if (by_row_.empty()) return searched_.insert(original);
      Index& number = by_row_[size_t(original)];
      const bool is_new = number < 0;
      number += is_new * (count_ + 1);
      count_ += is_new;
      return number;
    }
    size_t size() const { return size_t(count_) + searched_.size(); }

   private:
    Indices original_;
    std::vector<Index> by_row_;
    ColumnTable searched_;
    Index count_ = 0;
  };

  std::vector<Index> original_;
};

}  // namespace

std::unique_ptr<Gram> distinct_gram(const Gram& inner, Indices rows, Indices firsts) {
  std::vector<Index> original(inner.size());
  std::iota(original.begin(), original.end(), 0);
  double distinct = 0;
  for (size_t at = 0; at < rows.size(); ++at) {
    original[size_t(rows[at])] = firsts[at];
    distinct += firsts[at] == rows[at];
  }
  if (distinct > most_distinct_share * double(rows.size())) return nullptr;
  return std::make_unique<DistinctGram>(inner, std::move(original));
}

}  // namespace wm
