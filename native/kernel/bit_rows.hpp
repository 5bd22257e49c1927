// Tiles of a Gaussian on rows of bits, by AVX-512.
//
// A panel gives each of its rows one byte of a vector, and counts there the ones that it shares
// with a side row. That gives their Hamming distance, whose kernel value is looked up.
#pragma once

#include <memory>

#include "kernel/lattice_store.hpp"

namespace wm {

// The kernel at a distance is the product of those at its low bits and at the rest of its byte.
template <class T>
struct DistanceTables {
  using Table = LookupTable<T>;
  Table low, high;

  explicit DistanceTables(double rate) {
    const auto kernel = [&](size_t distance) {
      const double exponent = -rate * double(distance);
      return exponent * std::numbers::log2e < least_exponent<T> ? 0 : T(std::exp(exponent));
    };
    for (size_t k = 0; k < Table::size; ++k) {
      low.entries[k] = kernel(k);
      high.entries[k] = kernel(k * Table::size % 256);
    }
  }
};

class BitRows : public LatticeStore {
 public:
  explicit BitRows(LatticeStore store)
      : LatticeStore(std::move(store)),
        tables_(std::make_unique<Tables>(formula.gamma * lattice.step * lattice.step,
                                         formula.gamma * lattice.step * lattice.step)) {
    for (Index i = 0; i < Index(sizes.size()); ++i) mean_ones_ += sum(i);
    mean_ones_ /= double(std::max<size_t>(sizes.size(), 1));
  }

  double mean_terms() const { return mean_ones_; }
  double entry_cycles() const { return 0.3 + mean_ones_ / 50; }
  double fetch_cycles() const { return 10 + double(row_bytes()) / 2; }

  template <class T>
  void with_outer(auto&& action) const {
    action(&std::get<DistanceTables<T>>(*tables_));
  }

  static constexpr size_t vectors = 8;
  // A side row's ones are taken so many at a time, so that its loop's end is easier to predict.
  static constexpr size_t group = 4;

  // Where each row's ones lie in a panel. It is filled up to a group with a column of zeros.
  template <class T>
  struct Side {
    Aligned<std::uint32_t> places;
    std::vector<size_t> starts;
    Aligned<std::uint8_t> ones;

    Side(Workers&, const BitRows& source, Indices rows)
        : starts(rows.size() + 1), ones(rows.size()) {
      for (size_t j = 0; j < size(); ++j) {
        ones[j] = std::uint8_t(source.sum(rows[j]));
        starts[j + 1] = starts[j] + round_up(ones[j], group);
      }
      const auto place = [](size_t column) { return std::uint32_t(column * vectors * lanes<T>); };
      places.assign(starts.back(), place(8 * source.row_bytes()));
      for (size_t j = 0; j < size(); ++j) {
        std::uint32_t* out = places.data() + starts[j];
        for (size_t at = 0; at < source.row_bytes(); at += sizeof(std::uint64_t)) {
          for (auto bits = source.bits_at<std::uint64_t>(rows[j], at); bits; bits &= bits - 1) {
            *out++ = place(8 * at + size_t(std::countr_zero(bits)));
          }
        }
      }
    }
    size_t size() const { return ones.size(); }
  };

  // Byte b of each lane of a pack belongs to the rows of that pack's vector b of kernel values. No
  // byte overflows, so they are added as whole words.
  template <class T>
  class Panel {
    using Word = std::make_unsigned_t<SameWidthInt<T>>;
    using Words = Vec<Word>;
    static constexpr size_t bytes = sizeof(Word), packs = vectors / bytes;
    static constexpr Word each_byte = Word(-1) / 255;

   public:
    static constexpr size_t width = vectors * lanes<T>;

    Panel(const BitRows& source, const Side<T>& side)
        : source_(source),
          side_(side),
          words_(source.row_bytes() / bytes * width, 0),
          cells_((8 * source.row_bytes() + 1) * width) {
      std::fill_n(cells_.end() - width, width, 0);
    }

    void load(Indices rows) {
      const size_t count = source_.row_bytes() / bytes;
      for (const Index i : rows) __builtin_prefetch(source_.row(i));
      alignas(64) Word ones[width] = {};
      for (size_t i = 0; i < rows.size(); ++i) {
        ones[i] = Word(source_.sum(rows[i]));
        for (size_t w = 0; w < count; ++w) {
          words_[w * width + i] = source_.bits_at<Word>(rows[i], w * bytes);
        }
      }
      // Spare lanes must share no more ones than they have.
      for (size_t w = 0; w < count; ++w) {
        std::fill_n(words_.data() + w * width + rows.size(), width - rows.size(), 0);
      }
      most_ones_ = 0;
      for (const Word each : ones) most_ones_ = std::max(most_ones_, each);
      for (size_t pack = 0; pack < packs; ++pack) {
        ones_[pack] = packed(ones, pack, 0);
        for (size_t at = 0; at < count * bytes; ++at) {
          const Words eight = packed(words_.data() + at / bytes * width, pack, at % bytes);
          std::uint8_t* out = cells_.data() + 8 * at * width + pack * vector_bytes;
          WM_UNROLL for (size_t bit = 0; bit < 8; ++bit) {
            store(out + bit * width, (Vec<std::uint8_t>)(eight >> bit & each_byte));
          }
        }
      }
    }

    // Calls sink(j, v, kernel values) for side rows [first, last).
    template <class Sink>
    WM_INLINE void sweep(size_t first, size_t last, const DistanceTables<T>* given,
                         Sink sink) const {
      using Table = LookupTable<T>;
      const DistanceTables<T> tables = *given;
      const std::uint8_t* cells = cells_.data();
      const std::uint32_t* place = side_.places.data() + side_.starts[first];
      for (size_t j = first; j < last; ++j) {
        Words shared[packs] = {};
        for (auto* end = side_.places.data() + side_.starts[j + 1]; place != end; place += group) {
          WM_UNROLL for (size_t e = 0; e < group; ++e) {
            WM_UNROLL for (size_t pack = 0; pack < packs; ++pack) {
              shared[pack] += (Words)wm::load(cells + place[e] + pack * vector_bytes);
            }
          }
        }
        const Word own = side_.ones[j];
        const auto emit = [&](auto kernel) __attribute__((always_inline)) {
          WM_UNROLL for (size_t pack = 0; pack < packs; ++pack) {
            const Words distances = ones_[pack] + own * each_byte - 2 * shared[pack];
            WM_UNROLL for (size_t b = 0; b < bytes; ++b) {
              sink(j, pack * bytes + b, kernel(distances, 8 * b));
            }
          }
        };
        if (own + most_ones_ < Table::size) {
          emit([&](Words all, size_t bit) { return tables.low(all >> bit); });
        } else {
          emit([&](Words all, size_t bit) {
            return tables.low(all >> bit) * tables.high(all >> (bit + Table::bits));
          });
        }
      }
    }

   private:
    // One byte of each of a pack's words, which come one to a row.
    WM_INLINE static Words packed(const Word* words, size_t pack, size_t byte) {
      Words all{};
      WM_UNROLL for (size_t b = 0; b < bytes; ++b) {
        all |= (wm::load(words + (pack * bytes + b) * lanes<T>) >> 8 * byte & 255) << 8 * b;
      }
      return all;
    }

    const BitRows& source_;
    const Side<T>& side_;
    Aligned<Word> words_;
    Aligned<std::uint8_t> cells_;
    Words ones_[packs];
    Word most_ones_;
  };

 private:
  template <class Word>
  Word bits_at(Index i, size_t byte) const {
    Word bits;
    std::memcpy(&bits, row(i) + byte, sizeof bits);
    return bits;
  }

  // Apart, because the bindings free a matrix as if it had the usual alignment.
  using Tables = std::pair<DistanceTables<float>, DistanceTables<double>>;
  std::unique_ptr<Tables> tables_;
  double mean_ones_ = 0;
};

}  // namespace wm
