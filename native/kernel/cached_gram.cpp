// Float32 lines of costly entries, kept for as long as there is room.
//
// A line is one row against all of a class. A row's line for its own class serves every pair that
// the class is in, and the others last for one batch. Lines are added only between steps, so what
// is held never depends on how threads are timed.
#include <unordered_map>

#include "kernel/wrapper.hpp"

namespace wm {
namespace {

// Storing an entry and reading it back costs about this much.
constexpr double least_cycles_to_cache = 6;
// The columns of a line that are summed at a time.
constexpr size_t strip = 8 * widest_panel;

class CachedGram final : public Wrapper {
 public:
  CachedGram(const RowGram& tiles, Partition classes, size_t bytes)
      : Wrapper(tiles),
        tiles_(tiles),
        classes_(std::move(classes)),
        seats_(tiles.size()),
        lines_(classes_.size()) {
    double whole = 0;
    for (size_t part = 0; part < classes_.size(); ++part) {
      for (Index place = 0; const Index row : classes_[part]) {
        seats_[size_t(row)] = {Index(part), place++};
      }
      whole += double(classes_.rows.size()) * double(length(part));
    }
    capacity_ = passing_start_ = size_t(std::min(double(bytes / sizeof(float)), whole));
  }

  size_t kept_bytes() const override { return capacity_ * sizeof(float); }

  void forget() const override {
    capacity_ = lasting_end_ = 0;
    memory_ = Aligned<float>();
    begin_batch();
  }

  void begin_batch() const override {
    passing_start_ = capacity_;
    for (auto& lines : lines_) {
      std::erase_if(lines, [&](const auto& line) { return line.second >= lasting_end_; });
    }
  }

  void prepare(Crew& crew, std::span<const Demand> demands) const override {
    std::vector<std::vector<Index>> missing(classes_.size());
    for (const Demand& demand : demands) {
      std::vector<size_t> counts(classes_.size());
      for (const Index row : demand.rows) ++counts[class_of(row)];
      for (size_t part = 0; part < counts.size(); ++part) {
        if (counts[part] == 0) continue;
        for (const Index row : demand.sources) {
          if (!lines_[part].contains(row)) missing[part].push_back(row);
        }
      }
    }
    for (size_t part = 0; part < missing.size(); ++part) {
      std::vector<Index>& rows = missing[part];
      std::ranges::sort(rows);
      rows.erase(std::unique(rows.begin(), rows.end()), rows.end());
      add_lines(crew, part, rows);
    }
  }

  void times(Crew& crew, Precision precision, Indices rows, std::span<const Term> terms,
             double* value, double* error) const override {
    if (precision == Precision::float64) {
      return inner_.times(crew, precision, rows, terms, value, error);
    }
    for (size_t first = 0, last = 0; first < rows.size(); first = last) {
      while (last < rows.size() && class_of(rows[last]) == class_of(rows[first])) ++last;
      times_in_class(crew, rows.subspan(first, last - first), terms, value + first, error + first);
    }
  }

 private:
  struct Seat {
    Index part, place;
  };
  struct Weighted {
    const float* line;
    float weight;
  };

  size_t class_of(Index row) const { return size_t(seats_[size_t(row)].part); }
  size_t length(size_t part) const { return round_up(classes_[part].size(), widest_panel); }

  // Lasting lines fill the memory from its start, up to the middle, and the others from its end.
  void add_lines(Crew& crew, size_t part, std::span<Index> rows) const {
    const size_t size = length(part);
    std::ranges::stable_partition(rows, [&](Index row) { return class_of(row) == part; });
    rows = rows.first(std::min(rows.size(), (passing_start_ - lasting_end_) / size));
    if (rows.empty()) return;
    memory_.resize(capacity_);
    passing_start_ -= rows.size() * size;
    // As many at a time as stay in cache while the class passes over them.
    const size_t turns = rows.size() / 320 + 1;
    for (size_t turn = 0; turn < turns; ++turn) {
      const size_t first = rows.size() * turn / turns, last = rows.size() * (turn + 1) / turns;
      tiles_.cross(crew, tiles_, classes_[part], rows.subspan(first, last - first),
                   memory_.data() + passing_start_ + first * size, size);
    }
    for (size_t at = passing_start_; const Index row : rows) {
      const bool lasts = class_of(row) == part && lasting_end_ + size <= capacity_ / 2;
      lines_[part][row] = lasts ? lasting_end_ : at;
      if (lasts) {
        std::memmove(&memory_[lasting_end_], &memory_[at], size * sizeof(float));
        lasting_end_ += size;
        passing_start_ += size;
      }
      at += size;
    }
  }

  void times_in_class(Crew& crew, Indices rows, std::span<const Term> terms, double* value,
                      double* error) const {
    const size_t part = class_of(rows[0]);
    // Reading whole lines for a few rows would be slower than computing their entries.
    const bool reads = double(rows.size()) * entry_cycles() > double(length(part));
    std::array<std::vector<Weighted>, 2> held;  // by sign
    std::vector<Term> others;
    double travel = 0;
    for (const Term& term : terms) {
      const auto found = reads ? lines_[part].find(term.row) : lines_[part].end();
      if (found == lines_[part].end()) {
        others.push_back(term);
        continue;
      }
      held[term.weight < 0].push_back({memory_.data() + found->second, float(term.weight)});
      travel += std::abs(term.weight) * reach(term.row);
    }
    if (!others.empty()) inner_.times(crew, Precision::float32, rows, others, value, error);
    if (others.empty()) std::fill_n(error, rows.size(), 0.0);
    if (others.size() == terms.size()) return;

    const size_t size = length(part);
    Aligned<double> sums(size, 0.0), masses(size, 0.0), own_masses(rows.size());
    crew.for_ranges(round_up(size, strip) / strip, double(strip * terms.size()) / 2,
                    [&](size_t first, size_t last, Crew&) {
                      for (const auto& lines : held) {
                        sum_lines(lines, first * strip, std::min(last * strip, size), sums.data(),
                                  masses.data());
                      }
                    });
    for (size_t i = 0; i < rows.size(); ++i) {
      const auto place = size_t(seats_[size_t(rows[i])].place);
      value[i] += sums[place];
      own_masses[i] = masses[place];
    }
    errors_of(Precision::float32, rows, own_masses.data(), travel);
    for (size_t i = 0; i < rows.size(); ++i) error[i] += own_masses[i];
  }

  // The weights share a sign. Runs are no longer than the tiles', so the same error bound holds.
  static void sum_lines(std::span<const Weighted> lines, size_t first, size_t last,
                        double* __restrict sums, double* __restrict masses) {
    constexpr size_t run = 8, step = lanes<float>;
    static_assert(run <= run_length);
    for (size_t top = 0; top < lines.size(); top += run) {
      const auto part = lines.subspan(top, std::min(run, lines.size() - top));
      for (size_t at = first; at < last; at += widest_panel) {
        Vec<float> sum[widest_panel / step] = {};
        for (const auto [line, weight] : part) {
          WM_UNROLL for (size_t v = 0; v < std::size(sum); ++v) {
            sum[v] += weight * load(line + at + v * step);
          }
        }
        alignas(64) float partial[widest_panel];
        WM_UNROLL for (size_t v = 0; v < std::size(sum); ++v) store(partial + v * step, sum[v]);
        for (size_t i = 0; i < widest_panel; ++i) {
          sums[at + i] += double(partial[i]);
          masses[at + i] += std::abs(double(partial[i]));
        }
      }
    }
  }

  const RowGram& tiles_;
  Partition classes_;
  std::vector<Seat> seats_;
  mutable size_t capacity_;
  mutable Aligned<float> memory_;
  mutable size_t lasting_end_ = 0, passing_start_;
  mutable std::vector<std::unordered_map<Index, size_t>> lines_;  // where, for each class and row
};

}  // namespace

std::unique_ptr<Gram> cached_gram(const RowGram& tiles, Partition classes, size_t bytes) {
  if (tiles.entry_cycles() < least_cycles_to_cache) return nullptr;
  return std::make_unique<CachedGram>(tiles, std::move(classes), bytes);
}

}  // namespace wm
