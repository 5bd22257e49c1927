// Sums over data with many equal rows, in which each row's first copy stands for the others.
#include <string_view>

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
  // `original` has each row's first copy, or -1 for a row that is unique.
  DistinctGram(const Gram& inner, std::vector<Index> original)
      : Wrapper(inner), original_(std::move(original)) {}

  void times(Crew& crew, Precision precision, Indices rows, std::span<const Term> terms,
             double* value, double* error) const override {
    summation(rows)(crew, precision, terms, value, error);
  }

  Summation summation(Indices rows) const override {
    return [this, rows, all = inner_.summation(rows), distinct = std::shared_ptr<Distinct>()](
               Crew& crew, Precision precision, std::span<const Term> terms, double* value,
               double* error) mutable {
      if (!distinct && terms.size() < least_terms) return all(crew, precision, terms, value, error);
      if (!distinct) distinct = among(rows);
      Aligned<double> sums = zeros(crew, distinct->rows.size()), errors(sums.size());
      distinct->add(crew, precision, merged(precision, terms), sums.data(), errors.data());
      add_by_place(crew, distinct->places, sums.data(), errors.data(), value, error);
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
    Numbering(Indices original, size_t expected) : original_(original), repeated_(expected / 8) {}

    Index of(Index row) {
      const Index original = original_[size_t(row)];
      if (original < 0) return count_++;
      const auto seen = size_t(repeated_.insert(original));
      if (seen == numbers_.size()) numbers_.push_back(count_++);
      return numbers_[seen];
    }
    size_t size() const { return size_t(count_); }

   private:
    Indices original_;
    ColumnTable repeated_;
    std::vector<Index> numbers_;
    Index count_ = 0;
  };

  std::vector<Index> original_;
};

template <class T>
std::string_view bytes_of(const T* first, size_t count) {
  return {reinterpret_cast<const char*>(first), count * sizeof(T)};
}

// `content(row)` is an array of the byte strings that make up a row.
std::unique_ptr<Gram> without_copies(Crew& crew, const Gram& inner, Indices rows, double row_cycles,
                                     auto content) {
  Aligned<Index> hashes(rows.size());
  crew.for_ranges(rows.size(), row_cycles, [&](size_t first, size_t last, Crew&) {
    for (size_t at = first; at < last; ++at) {
      size_t hash = 0;
      for (const auto bytes : content(rows[at]))
        hash = 31 * hash + std::hash<std::string_view>()(bytes);
      hashes[at] = Index(hash & 0x7FFFFFFF);
    }
  });
  ColumnTable seen(rows.size());
  std::vector<Index> firsts, original(inner.size(), -1);
  size_t copies = 0;
  for (size_t at = 0; at < rows.size(); ++at) {
    const auto number = size_t(seen.insert(hashes[at]));
    if (number == firsts.size()) {
      firsts.push_back(rows[at]);
    } else if (const Index first = firsts[number]; content(first) == content(rows[at])) {
      original[size_t(rows[at])] = original[size_t(first)] = first;
      ++copies;
    }
  }
  if (double(rows.size() - copies) > most_distinct_share * double(rows.size())) return nullptr;
  return std::make_unique<DistinctGram>(inner, std::move(original));
}

}  // namespace

std::unique_ptr<Gram> distinct_gram(Crew& crew, const Gram& inner, DenseView data, Indices rows) {
  return without_copies(crew, inner, rows, 4.0 * double(data.columns), [&](Index row) {
    return std::array{bytes_of(data.values + size_t(row) * data.columns, data.columns)};
  });
}

std::unique_ptr<Gram> distinct_gram(Crew& crew, const Gram& inner, CsrView data, Indices rows) {
  const double row_cycles = 8.0 * double(data.starts[data.rows]) / double(data.rows + 1);
  return without_copies(crew, inner, rows, row_cycles, [&](Index row) {
    const auto start = size_t(data.starts[row]), count = size_t(data.starts[row + 1]) - start;
    return std::array{bytes_of(data.values + start, count), bytes_of(data.columns + start, count)};
  });
}

}  // namespace wm
