#include "classes/held_out_votes.hpp"

#include "classes/voting.hpp"

namespace wm {
namespace {

// Their kernel values should stay in the second-level cache.
constexpr size_t queries_at_a_time = 64;

// The support vectors, and their coefficients in float32 against each rival class.
class PackedPairs {
 public:
  PackedPairs(const Gram& gram, const SolvedPairs& pairs)
      : pairs_(pairs), classes_(pairs.class_starts.size() - 1) {
    const std::vector<size_t> columns = pack_support();
    // One more column takes the zeros of the other rows.
    stride_ = rows_.size() + lanes<float>;
    weights_.assign(classes_ * stride_, 0);
    std::vector<double> reaches;
    for (const Index row : pairs.rows) reaches.push_back(gram.reach(row));
    for_each_side([&](size_t own, size_t rival, const double* beta) {
      double travel = 0;
      for (size_t at = start(own); at < start(own + 1); ++at, ++beta) {
        weights_[rival * stride_ + columns[at]] = float(*beta);
        travel += std::abs(*beta) * reaches[at];
      }
      travel_ = std::max(travel_, 2 * travel);
    });
    const double reach = std::ranges::max(reaches);
    fits_float32_ = 1e-6 < reach && reach < 1e6;
  }

  Indices rows() const { return rows_; }
  double travel() const { return travel_; }  // at least that of any pair
  bool fits_float32() const { return fits_float32_; }

  // `kernel` has a value for each of rows().
  double decision_value(size_t first, size_t second, const float* kernel) const {
    const Vec<float> sums = products(first, second, kernel) + products(second, first, kernel);
    return double(fold_lanes(sums, std::plus())) +
           pairs_.offsets[pair_number(first, second, classes_)];
  }

 private:
  size_t start(size_t own) const { return size_t(pairs_.class_starts[own]); }

  void for_each_side(auto visit) const {
    const double* beta = pairs_.beta;
    for (size_t first = 0; first < classes_; ++first) {
      for (size_t second = first + 1; second < classes_; ++second) {
        for (const auto& [own, rival] : {std::pair(first, second), std::pair(second, first)}) {
          visit(own, rival, beta);
          beta += start(own + 1) - start(own);
        }
      }
    }
  }

  // Pads each class to whole vectors, and returns each training row's column.
  std::vector<size_t> pack_support() {
    std::vector<double> masses(pairs_.rows.size());
    for_each_side([&](size_t own, size_t, const double* beta) {
      for (size_t at = start(own), end = start(own + 1); at < end; ++at) {
        masses[at] += std::abs(*beta++);
      }
    });
    std::vector<size_t> columns(masses.size());
    for (size_t own = 0; own < classes_; ++own) {
      for (size_t at = start(own); at < start(own + 1); ++at) {
        columns[at] = rows_.size();
        if (masses[at] != 0) rows_.push_back(pairs_.rows[at]);
      }
      rows_.resize(round_up(rows_.size(), lanes<float>), pairs_.rows[0]);
      edges_.push_back(rows_.size());
    }
    for (size_t at = 0; at < masses.size(); ++at) {
      if (masses[at] == 0) columns[at] = rows_.size();
    }
    return columns;
  }

  Vec<float> products(size_t own, size_t rival, const float* kernel) const {
    const float* weights = weights_.data() + rival * stride_;
    Vec<float> sums{};
    for (size_t k = edges_[own]; k < edges_[own + 1]; k += lanes<float>) {
      sums += load(weights + k) * load(kernel + k);
    }
    return sums;
  }

  const SolvedPairs& pairs_;
  size_t classes_, stride_;
  std::vector<Index> rows_;
  std::vector<size_t> edges_{0};  // of the classes among the rows
  Aligned<float> weights_;
  double travel_ = 0;
  bool fits_float32_;
};

// out[j * stride + i] = K(queries[j], rows[i]), with room for both lists in a line.
void fill_lines(Workers& workers, const Gram& gram, Indices rows, Indices queries, float* out,
                size_t stride) {
  if (!gram.has_lines()) {
    const auto& tiles = dynamic_cast<const RowGram&>(gram);
    return tiles.cross(workers, tiles, rows, queries, out, stride);
  }
  std::vector<Index> both(rows.begin(), rows.end());
  both.insert(both.end(), queries.begin(), queries.end());
  const auto lines = gram.lines(both);
  for (size_t j = 0; j < queries.size(); ++j) lines->copy(rows.size() + j, out + j * stride);
}

}  // namespace

void vote_on_held_out(Workers& workers, const Gram& gram, const SolvedPairs& pairs, Indices queries,
                      double tol, std::int64_t* winners) {
  std::fill_n(winners, queries.size(), unsure_winner);
  if (!gram.has_lines() && !dynamic_cast<const RowGram*>(&gram)) return;
  const PackedPairs packed(gram, pairs);
  if (packed.rows().empty() || !packed.fits_float32()) return;

  const auto winner = [&](Index query, const float* kernel) {
    const double travel = packed.travel(), mass = travel * gram.reach(query);
    const double error = 2 * typical_share * gram.error(Precision::float32, query, mass, travel);
    return tournament(pairs.class_starts.size() - 1, [&](size_t first, size_t second) {
      const double value = packed.decision_value(first, second, kernel);
      return std::isfinite(value) && (std::abs(value) > error || error <= tol) ? value : 0;
    });
  };
  const size_t stride = round_up(packed.rows().size() + queries_at_a_time, widest_panel) + 16;
  std::vector<Aligned<float>> tiles(workers.threads());
  const size_t parts = round_up(queries.size(), queries_at_a_time) / queries_at_a_time;
  workers.for_each(parts, [&](size_t part, Workers& own) {
    own.checkpoint();
    const size_t first = part * queries_at_a_time;
    const Indices some =
        queries.subspan(first, std::min(queries_at_a_time, queries.size() - first));
    Aligned<float>& tile = tiles[own.thread_id()];
    tile.resize(queries_at_a_time * stride);
    fill_lines(own, gram, packed.rows(), some, tile.data(), stride);
    for (size_t j = 0; j < some.size(); ++j)
      winners[first + j] = winner(some[j], &tile[j * stride]);
  });
}

}  // namespace wm
