#include "explain/shapley.hpp"

#include <algorithm>
#include <numbers>
#include <numeric>

#include "kernel/exp2.hpp"
#include "support/simd.hpp"

namespace wm {
namespace {

using V = Vec<double>;
constexpr size_t width = lanes<double>, rows_of_a_task = 32;

// Lines of terms, each with a lane for each of a few kernel vectors.
class Lines {
 public:
  Lines(size_t count, size_t length) : stride_(length * width), cells_(count * stride_) {}
  V* operator[](size_t line) { return reinterpret_cast<V*>(cells_.data() + line * stride_); }

 private:
  size_t stride_;
  Aligned<double> cells_;
};

// The games of a few rows and a few vectors, which one task plays against the whole background.
struct Panel {
  size_t layers, players, background_count, row_count = 0;
  Lines rows, background, sums;

  explicit Panel(const Games& games)
      : layers(games.layers),
        players(games.players),
        background_count(games.background_count),
        rows(std::min(rows_of_a_task, games.row_count), layers * players),
        background(background_count, layers * players),
        sums(std::min(rows_of_a_task, games.row_count), players) {}
};

// Lanes past the last vector repeat it.
void gather(const double* from, size_t stride, size_t used, size_t count, V* to) {
  for (size_t at = 0; at < count; ++at, from += stride) {
    if (used == width) {
      to[at] = load(from);
    } else {
      for (size_t lane = 0; lane < width; ++lane) to[at][lane] = from[std::min(lane, used - 1)];
    }
  }
}

// `make_game` gives each thread something that adds a panel's values to its sums.
void for_each_panel(Workers& workers, const Games& games, auto make_game) {
  const size_t layers = games.layers, players = games.players, vectors = games.vectors;
  const size_t groups = round_up(games.row_count, rows_of_a_task) / rows_of_a_task;
  const size_t tasks = groups * round_up(vectors, width) / width;
  const size_t pairs = std::min(games.row_count, rows_of_a_task) * games.background_count;
  const double cycles = 20 * double(pairs * players);
  workers.for_ranges(tasks, cycles, [&](size_t first, size_t last, Workers& own) {
    Panel panel(games);
    auto play = make_game(panel);
    for (size_t task = first; task < last; ++task) {
      own.checkpoint();
      const size_t vector = task / groups * width, used = std::min(width, vectors - vector);
      const size_t row = task % groups * rows_of_a_task, start = row * players * vectors;
      panel.row_count = std::min(rows_of_a_task, games.row_count - row);
      const size_t count = panel.row_count * players;
      gather(games.rows + start * layers + vector, vectors, used, count * layers, panel.rows[0]);
      gather(games.background + vector, vectors, used, games.background_count * layers * players,
             panel.background[0]);
      std::fill_n(panel.sums[0], count, V{});
      play();
      for (size_t at = 0; at < count; ++at) {
        std::memcpy(games.out + start + vector + at * vectors, panel.sums[0] + at,
                    used * sizeof(double));
      }
    }
  });
}

// Each player's factor of a term of the mixture, for each line, computed when a game first needs
// it.
class Factors {
 public:
  Factors(Lines& terms, size_t count, const Panel& panel)
      : terms_(terms),
        players_(panel.players),
        has_second_(panel.layers > 1),
        factors_(count, players_ + 1),
        is_made_(count) {}

  void set_rate(double rate) {
    rate_ = rate;
    std::ranges::fill(is_made_, 0);
  }

  const V* operator[](size_t line) {
    V* factors = factors_[line];
    if (std::exchange(is_made_[line], 1)) return factors;
    const V* terms = terms_[line];
    for (size_t j = 0; j < players_; ++j) {
      const V exponent = rate_ * terms[j] + (has_second_ ? terms[players_ + j] : V{});
      V power[1] = {larger(-std::numbers::log2e * exponent, splat(least_exponent<double>))};
      exp2<double>(power);
      factors[j] = power[0];
    }
    factors[players_] = splat(1.0);  // the partner of an odd one out
    return factors;
  }

 private:
  Lines& terms_;
  size_t players_;
  bool has_second_;
  Lines factors_;
  std::vector<char> is_made_;
  double rate_ = 0;
};

// For the product of factors that are a_j or b_j, player j's integrand is
// (a_j - b_j) times the product over l != j of b_l + t (a_l - b_l). This adds it at N nodes.
// A factor may be zero, so the products before and after j stand in for a division. Players go two
// at a time, as a quadratic in t, which saves a sixth of the arithmetic.
template <size_t N>
void add_nodes(const V* a, const V* b, size_t players, const double* nodes, const double* weights,
               double scale, V* __restrict kept, V* __restrict sums) {
  V t[N], product[N];
  WM_UNROLL for (size_t q = 0; q < N; ++q) {
    t[q] = splat(nodes[q]);
    product[q] = splat(scale * weights[q]);
  }
  for (size_t j = 0; j < players; j += 2) {
    const V first = a[j] - b[j], second = a[j + 1] - b[j + 1];
    const V c0 = b[j] * b[j + 1], c1 = first * b[j + 1] + second * b[j], c2 = first * second;
    V *before = kept + j * N, *factor = before + N;
    WM_UNROLL for (size_t q = 0; q < N; ++q) {
      before[q] = product[q];
      factor[q] = (c2 * t[q] + c1) * t[q] + c0;
      product[q] *= factor[q];
    }
  }
  WM_UNROLL for (size_t q = 0; q < N; ++q) product[q] = splat(1.0);
  for (size_t j = round_up(players, 2); j > 0;) {
    j -= 2;
    const V *before = kept + j * N, *factor = before + N;
    V sum = before[0] * product[0], moment = t[0] * sum;
    WM_UNROLL for (size_t q = 1; q < N; ++q) {
      const V others = before[q] * product[q];
      sum += others;
      moment += t[q] * others;
    }
    WM_UNROLL for (size_t q = 0; q < N; ++q) product[q] *= factor[q];
    const V first = a[j] - b[j], second = a[j + 1] - b[j + 1];
    sums[j] += first * (b[j + 1] * sum + second * moment);
    if (j + 1 < players) sums[j + 1] += second * (b[j] * sum + first * moment);
  }
}

constexpr std::array node_adders{add_nodes<1>, add_nodes<2>, add_nodes<3>, add_nodes<4>,
                                 add_nodes<5>, add_nodes<6>, add_nodes<7>};

// A Gauss rule of n nodes errs by a derivative of order 2n, times n!^4 / ((2n + 1) (2n)!^3). Where
// the exponents' changes total R in size, player j's is r, and the greatest product is P, that
// derivative is at most P r (2n)! e(the others' changes), for the symmetric polynomial e of degree
// 2n. By Maclaurin's inequality and the worst r, the error is then at most this times P R^(2n + 1).
double log_error_constant(size_t n, size_t players) {
  const double order = double(2 * n), others = double(players) - 1;
  if (order > others) return -HUGE_VAL;
  double constant = order * std::log(order) - (order + 2) * std::log(order + 1);
  for (size_t k = 1; k <= n; ++k) constant += std::log(double(k)) - 3 * std::log(double(n + k));
  for (size_t k = 1; k < 2 * n; ++k) constant += std::log1p(-double(k) / others);
  return constant;
}

class Exponentials {
 public:
  struct Terms {
    std::span<const double> rates, weights;
    std::span<const Rule> rules;
    std::vector<double> log_constants;  // of the rules' errors
    double tolerance;
  };

  Exponentials(Panel& panel, const Terms& terms, size_t most_rows)
      : panel_(panel),
        terms_(terms),
        rows_(panel.rows, most_rows, panel),
        background_(panel.background, panel.background_count, panel),
        kept_(node_adders.size(), panel.players + 1),
        totals_(panel.background_count, 1) {}

  void operator()() {
    pairs_.assign(panel_.row_count * panel_.background_count, Pair{});
    for (size_t layer = 0; layer < panel_.layers; ++layer) survey(layer);
    double rest = std::accumulate(terms_.weights.begin(), terms_.weights.end(), 0.0);
    for (size_t m = 0; m < terms_.rates.size(); ++m) {
      const double rate = terms_.rates[m], weight = terms_.weights[m];
      const double log_rest = std::log(std::max(rest, weight) / terms_.tolerance);
      std::erase_if(pairs_, [&](const Pair& pair) { return pair.least(rate) > log_rest; });
      if (pairs_.empty()) return;
      add_term(rate, weight);
      rest -= weight;
    }
  }

 private:
  // A sum's least value over all lanes and coalitions, and its greatest range over the lanes.
  struct Extent {
    double least = 0, range = 0;
  };

  struct Pair {
    std::uint32_t row, other;
    Extent layers[2];
    double least(double rate) const { return rate * layers[0].least + layers[1].least; }
    double range(double rate) const { return rate * layers[0].range + layers[1].range; }
  };

  void survey(size_t layer) {
    const size_t players = panel_.players, start = layer * players;
    const auto total = [&](const V* terms) { return std::accumulate(terms, terms + players, V{}); };
    for (size_t other = 0; other < panel_.background_count; ++other) {
      *totals_[other] = total(panel_.background[other] + start);
    }
    Pair* pair = pairs_.data();
    for (std::uint32_t row = 0; row < panel_.row_count; ++row) {
      const V *a = panel_.rows[row] + start, own = total(a);
      for (std::uint32_t other = 0; other < panel_.background_count; ++other, ++pair) {
        const V* b = panel_.background[other] + start;
        V least{};
        for (size_t j = 0; j < players; ++j) least += smaller(a[j], b[j]);
        pair->row = row;
        pair->other = other;
        pair->layers[layer] = {least_lane(least), greatest_lane(own + *totals_[other] - 2 * least)};
      }
    }
  }

  const Rule& rule_for(double log_size, double log_range) const {
    size_t place = 0;
    for (; place + 1 < terms_.rules.size(); ++place) {
      const double power = double(2 * terms_.rules[place].nodes.size() + 1);
      if (log_size + terms_.log_constants[place] + power * log_range <= 0) break;
    }
    return terms_.rules[place];
  }

  void add_term(double rate, double weight) {
    rows_.set_rate(rate);
    background_.set_rate(rate);
    const double log_weight = std::log(weight / terms_.tolerance);
    // In a loop of their own, the logarithms overlap.
    chosen_.clear();
    for (const Pair& pair : pairs_) {
      chosen_.push_back(
          &rule_for(log_weight - pair.least(rate), std::log(std::abs(pair.range(rate)) + 1e-300)));
    }
    for (size_t at = 0; at < pairs_.size(); ++at) {
      const Pair& pair = pairs_[at];
      const Rule& rule = *chosen_[at];
      const V *a = rows_[pair.row], *b = background_[pair.other];
      for (size_t done = 0, count; done < rule.nodes.size(); done += count) {
        const size_t left = rule.nodes.size() - done;
        count = left <= node_adders.size() ? left : std::min(node_adders.size(), left / 2);
        node_adders[count - 1](a, b, panel_.players, &rule.nodes[done], &rule.weights[done], weight,
                               kept_[0], panel_.sums[pair.row]);
      }
    }
  }

  Panel& panel_;
  const Terms& terms_;
  Factors rows_, background_;
  Lines kept_, totals_;
  std::vector<Pair> pairs_;  // those for which the remaining terms matter
  std::vector<const Rule*> chosen_;
};

// The sum is a random variable whose cumulants are those of the coin times the power sums of
// a - b. Player j's value is then a polynomial in a_j - b_j, whose coefficients hold its moments.
class Powers {
 public:
  Powers(Panel& panel, double offset, size_t degree, std::span<const double> cumulants,
         std::span<const double> slopes)
      : panel_(panel),
        offset_(offset),
        degree_(degree),
        cumulants_(cumulants),
        slopes_(slopes),
        scratch_(4, degree) {}

  void operator()() {
    for (size_t row = 0; row < panel_.row_count; ++row) {
      for (size_t other = 0; other < panel_.background_count; ++other) {
        add(panel_.rows[row], panel_.background[other], panel_.sums[row]);
      }
    }
  }

 private:
  void add(const V* a, const V* b, V* sums) {
    V *power_sums = scratch_[0], start = splat(offset_);
    std::fill_n(power_sums, degree_, V{});
    for (size_t j = 0; j < panel_.players; ++j) {
      const V change = a[j] - b[j];
      start += b[j];
      V power = change;
      for (size_t k = 0; k < degree_; ++k, power *= change) power_sums[k] += power;
    }
    const V* coefficients = integrated(start, power_sums);
    for (size_t j = 0; j < panel_.players; ++j) {
      const V change = a[j] - b[j];
      V value = coefficients[degree_ - 1];
      for (size_t k = degree_ - 1; k-- > 0;) value = value * change + coefficients[k];
      sums[j] += value * change;
    }
  }

  const V* integrated(V start, const V* power_sums) {
    V *cumulants = scratch_[1], *moments = scratch_[2], *coefficients = scratch_[3];
    std::fill_n(coefficients, degree_, V{});
    for (size_t node = 0; node < cumulants_.size(); node += degree_) {
      for (size_t k = 0; k < degree_; ++k) cumulants[k] = cumulants_[node + k] * power_sums[k];
      cumulants[0] += start;
      moments[0] = splat(1.0);  // each is divided by the factorial of its order
      for (size_t n = 1; n < degree_; ++n) {
        V sum{};
        for (size_t k = 0; k < n; ++k) sum += cumulants[k] * moments[n - 1 - k];
        moments[n] = sum * (1 / double(n));
      }
      for (size_t k = 0; k < degree_; ++k) {
        coefficients[k] += slopes_[node + k] * moments[degree_ - 1 - k];
      }
    }
    return coefficients;
  }

  Panel& panel_;
  double offset_;
  size_t degree_;
  std::span<const double> cumulants_, slopes_;
  Lines scratch_;
};

}  // namespace

void shapley_of_exponentials(Workers& workers, const Games& games, std::span<const double> rates,
                             std::span<const double> weights, std::span<const Rule> rules,
                             double tolerance) {
  Exponentials::Terms terms{rates, weights, rules, {}, tolerance};
  for (const Rule& rule : rules) {
    terms.log_constants.push_back(log_error_constant(rule.nodes.size(), games.players));
  }
  const size_t most_rows = std::min(rows_of_a_task, games.row_count);
  for_each_panel(workers, games,
                 [&](Panel& panel) { return Exponentials(panel, terms, most_rows); });
}

void shapley_of_power(Workers& workers, const Games& games, double offset, size_t degree,
                      std::span<const double> cumulants, std::span<const double> slopes) {
  for_each_panel(workers, games,
                 [&](Panel& panel) { return Powers(panel, offset, degree, cumulants, slopes); });
}

}  // namespace wm
