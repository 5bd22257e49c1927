// Many problems over one kernel matrix, each step shared out among threads.
#pragma once

#include <optional>

#include "solver/descent.hpp"

namespace wm {

// Tells the matrix of the problems that are sure to be solved as one block.
inline void forecast_blocks(Workers& workers, const Gram& gram, std::span<const Problem> problems) {
  if (!gram.wants_forecast()) return;
  const size_t largest = largest_whole_block(gram);
  double entries = 0;
  for (const Problem& problem : problems) {
    if (problem.size <= largest) entries += std::pow(problem.size + block_padding, 2);
  }
  gram.forecast(workers, entries, 0);
}

class Batch {
 public:
  using Chosen = std::span<const std::int64_t>;  // distinct problems

  // All blocks in memory at one time stay within `cache_bytes`. `known` is empty, or has a point
  // for each problem.
  Batch(Workers workers, const Gram& gram, std::span<const Problem> problems, const double* tols,
        size_t cache_bytes, std::span<const Known> known = {}, bool is_rough = false)
      : workers_(workers), gram_(gram), cache_bytes_(cache_bytes), descents_(problems.size()) {
    gram.begin_batch();
    forecast_blocks(workers_, gram, problems);
    share(problems.size(), [&](size_t p, Workers& own) {
      descents_[p].emplace(own, gram, problems[p], tols[p], cache_bytes,
                           known.empty() ? Known{} : known[p], is_rough);
    });
  }
  Batch(const Batch&) = delete;

  // Calls step(descent, its place in `chosen`, workers) for each chosen problem.
  template <class Step>
  void each(Chosen chosen, Step&& step) {
    share(chosen.size(), [&](size_t at, Workers& own) { step(descent(chosen[at]), at, own); });
  }

  // Writes the error of every variable's gradient, problem after problem.
  void copy_errors(std::span<double> out) const {
    for (const auto& descent : descents_) {
      const std::span<const double> errors = descent->gradient().errors();
      if (errors.size() > out.size()) throw std::invalid_argument("the result is too short");
      std::ranges::copy(errors, out.begin());
      out = out.subspan(errors.size());
    }
  }

  void solve(Chosen chosen, const double* tols, const std::int64_t* most_steps, std::int64_t* steps,
             double* decrease) {
    size_t largest = 1;
    for (const auto p : chosen) largest = std::max(largest, descent(p).block_bytes());
    // Kept entries only save time, so they give way to a block that needs the room.
    if (largest + gram_.kept_bytes() > cache_bytes_) gram_.forget();
    const size_t room = cache_bytes_ - gram_.kept_bytes();
    // The cache limits how many blocks are solved at once, never how large they are, because that
    // would make the model depend on the number of threads.
    const size_t threads = std::clamp<size_t>(room / largest, 1, workers_.threads());
    memories_.resize(threads);
    const auto solve_one = [&](size_t at, Workers& own, std::span<BlockMemory> memories) {
      const BlockOutcome outcome =
          descent(chosen[at]).solve(own, memories, tols[at], most_steps[at]);
      steps[at] = outcome.steps;
      decrease[at] = outcome.decrease;
    };
    if (threads > 1 && chosen.size() > 1) {
      workers_.at_most(threads).for_each(chosen.size(), [&](size_t at, Workers& own) {
        solve_one(at, own, {&memories_[own.thread_id()], 1});
      });
    } else {
      for (size_t at = 0; at < chosen.size(); ++at) solve_one(at, workers_, memories_);
    }
  }

  void update(Chosen chosen) {
    if (gram_.kept_bytes() > 0) {
      std::vector<Demand> demands;
      for (const auto p : chosen) demands.push_back(descent(p).demand());
      gram_.prepare(workers_, demands);
    }
    each(chosen, [](Descent& descent, size_t, Workers& own) { descent.update(own); });
    if (!gram_.wants_forecast()) return;
    double asked = 0, likely = 0;
    for (const auto p : chosen) {
      asked += descent(p).last_entries();
      likely += descent(p).likely_entries();
    }
    gram_.forecast(workers_, asked, likely);
  }

 private:
  Descent& descent(std::int64_t p) { return *descents_.at(size_t(p)); }

  // A thread to each problem when there are plenty, else all threads to each in turn.
  void share(size_t count, const Workers::Task& task) {
    if (count >= 2 * workers_.threads()) return workers_.for_each(count, task);
    for (size_t at = 0; at < count; ++at) task(at, workers_);
  }

  Workers workers_;
  const Gram& gram_;
  size_t cache_bytes_;
  std::vector<std::optional<Descent>> descents_;
  std::vector<BlockMemory> memories_;
};

}  // namespace wm
