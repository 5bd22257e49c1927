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
// As many as stay in cache while a class passes over them.
constexpr size_t lines_of_a_job = 320;

class CachedGram final : public Wrapper {
 public:
  CachedGram(const RowGram& tiles, Partition classes, size_t bytes)
      : Wrapper(tiles),
        tiles_(tiles),
        classes_(std::move(classes)),
        positions_(tiles.size()),
        lines_(classes_.size()) {
    double whole = 0;
    for (size_t part = 0; part < classes_.size(); ++part) {
      for (Index place = 0; const Index row : classes_[part]) {
        positions_[size_t(row)] = {Index(part), place++};
      }
      whole += double(classes_.rows.size()) * double(length(part));
    }
    capacity_ = size_t(std::min(double(bytes / sizeof(float)), whole));
  }

  size_t kept_bytes() const override { return capacity_ * sizeof(float); }

  void forget() const override {
    capacity_ = used_ = lasting_ = 0;
    memory_ = Aligned<float>();
    fresh_.clear();
    for (auto& lines : lines_) lines.clear();
  }

  // Lines that last close ranks at the start of the memory, and may take half of it.
  void begin_batch() const override {
    for (const auto [part, row] : std::exchange(fresh_, {})) {
      const auto line = lines_[part].find(row);
      if (class_of(row) != part || lasting_ + length(part) > capacity_ / 2) {
        lines_[part].erase(line);
        continue;
      }
      std::memmove(&memory_[lasting_], &memory_[line->second], length(part) * sizeof(float));
      line->second = std::exchange(lasting_, lasting_ + length(part));
    }
    used_ = lasting_;
  }

  void prepare(Workers& workers, std::span<const Demand> demands) const override {
    const auto missing = missing_lines(workers, demands);
    std::vector<Job> jobs;
    for (size_t part = 0; part < missing.size(); ++part) make_room(part, missing[part], jobs);
    if (jobs.empty()) return;
    memory_.resize(capacity_);
    std::ranges::sort(jobs, std::greater(), &Job::entries);
    size_t entries = 0;
    for (const Job& job : jobs) entries += job.entries;
    const auto fill = [&](size_t at, Workers& own) {
      const Job& job = jobs[at];
      tiles_.cross(own, tiles_, classes_[job.part], job.rows, memory_.data() + job.start,
                   length(job.part));
    };
    // A job too large to be evened out by those that follow is shared among all the threads.
    size_t first = 0;
    for (; first < jobs.size() && 2 * workers.threads() * jobs[first].entries > entries; ++first) {
      fill(first, workers);
      entries -= jobs[first].entries;
    }
    workers.for_each(jobs.size() - first, [&](size_t at, Workers& own) { fill(first + at, own); });
  }

  void times(Workers& workers, Precision precision, Indices rows, std::span<const Term> terms,
             double* value, double* error) const override {
    if (precision == Precision::float64) {
      return inner_.times(workers, precision, rows, terms, value, error);
    }
    for (size_t first = 0, last = 0; first < rows.size(); first = last) {
      last = end_of_class(rows, first);
      times_in_class(workers, rows.subspan(first, last - first), terms, value + first,
                     error + first);
    }
  }

 private:
  struct Position {
    Index part, place;
  };
  struct Line {
    size_t part;
    Index row;
  };
  struct Job {
    size_t part;
    Indices rows;
    size_t start, entries;
  };
  struct Weighted {
    const float* line;
    float weight;
  };

  size_t class_of(Index row) const { return size_t(positions_[size_t(row)].part); }
  size_t end_of_class(Indices rows, size_t at) const {
    const size_t part = class_of(rows[at]);
    while (at < rows.size() && class_of(rows[at]) == part) ++at;
    return at;
  }
  size_t length(size_t part) const { return round_up(classes_[part].size(), widest_panel); }

  // For each class, with its own rows first.
  std::vector<std::vector<Index>> missing_lines(Workers& workers,
                                                std::span<const Demand> demands) const {
    std::vector<std::vector<const Demand*>> askers(classes_.size());
    double asked = 0;
    for (const Demand& demand : demands) {
      if (demand.sources.empty()) continue;
      for (size_t at = 0; at < demand.rows.size(); at = end_of_class(demand.rows, at)) {
        askers[class_of(demand.rows[at])].push_back(&demand);
        asked += double(demand.sources.size());
      }
    }
    std::vector<std::vector<Index>> missing(classes_.size());
    const auto find = [&](size_t first, size_t last, Workers&) {
      for (size_t part = first; part < last; ++part) {
        std::vector<Index>& rows = missing[part];
        for (const Demand* demand : askers[part]) {
          std::ranges::copy_if(demand->sources, std::back_inserter(rows),
                               [&](Index row) { return !lines_[part].contains(row); });
        }
        std::ranges::sort(rows, {},
                          [&](Index row) { return std::pair(class_of(row) != part, row); });
        rows.erase(std::unique(rows.begin(), rows.end()), rows.end());
      }
    };
    workers.for_ranges(missing.size(), 100 * asked / double(missing.size()), find);
    return missing;
  }

  void make_room(size_t part, Indices rows, std::vector<Job>& jobs) const {
    const size_t size = length(part);
    rows = rows.first(std::min(rows.size(), (capacity_ - used_) / size));
    const size_t turns = round_up(rows.size(), lines_of_a_job) / lines_of_a_job;
    for (size_t turn = 0; turn < turns; ++turn) {
      const size_t first = rows.size() * turn / turns, last = rows.size() * (turn + 1) / turns;
      jobs.push_back({part, rows.subspan(first, last - first), used_, (last - first) * size});
      for (const Index row : jobs.back().rows) {
        lines_[part][row] = std::exchange(used_, used_ + size);
        fresh_.push_back({part, row});
      }
    }
  }

  void times_in_class(Workers& workers, Indices rows, std::span<const Term> terms, double* value,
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
    if (!others.empty()) inner_.times(workers, Precision::float32, rows, others, value, error);
    if (others.empty()) std::fill_n(error, rows.size(), 0.0);
    if (others.size() == terms.size()) return;

    const size_t size = length(part);
    Aligned<double> sums(size, 0.0), masses(size, 0.0), own_masses(rows.size());
    workers.for_ranges(round_up(size, strip) / strip, double(strip * terms.size()) / 2,
                       [&](size_t first, size_t last, Workers&) {
                         for (const auto& lines : held) {
                           sum_lines(lines, first * strip, std::min(last * strip, size),
                                     sums.data(), masses.data());
                         }
                       });
    workers.for_ranges(rows.size(), 30, [&](size_t first, size_t last, Workers&) {
      for (size_t i = first; i < last; ++i) {
        const auto place = size_t(positions_[size_t(rows[i])].place);
        value[i] += sums[place];
        own_masses[i] = masses[place];
      }
      errors_of(Precision::float32, rows.subspan(first, last - first), &own_masses[first], travel);
      for (size_t i = first; i < last; ++i) error[i] += own_masses[i];
    });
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
  std::vector<Position> positions_;
  mutable size_t capacity_;
  mutable Aligned<float> memory_;
  mutable size_t lasting_ = 0, used_ = 0;
  mutable std::vector<Line> fresh_;  // of this batch, as they lie in memory
  mutable std::vector<std::unordered_map<Index, size_t>> lines_;  // where, for each class and row
};

}  // namespace

std::unique_ptr<Gram> cached_gram(const RowGram& tiles, Partition classes, size_t bytes) {
  if (tiles.entry_cycles() < least_cycles_to_cache) return nullptr;
  return std::make_unique<CachedGram>(tiles, std::move(classes), bytes);
}

}  // namespace wm
