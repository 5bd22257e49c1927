// Tiles for bytes and shorts, by AVX-512 VNNI.
//
// One instruction multiplies a 32-bit word of four bytes or two shorts in each lane, and adds up
// the products. A tile skips the words that are zero in all of its side rows.
#pragma once

#include "kernel/lattice_store.hpp"
#include "kernel/pairing.hpp"

namespace wm {

class IntegerRows : public LatticeStore {
  using Word = std::int32_t;
  using Words = Vec<Word>;
  // The sums, the operands and a broadcast take 29 of the 32 registers.
  static constexpr size_t vectors = 4, height = 6, step = lanes<Word>;
  static constexpr size_t panel_width = vectors * step;

 public:
  explicit IntegerRows(LatticeStore store) : LatticeStore(std::move(store)) {
    constexpr size_t sampled = 32 * height;
    std::vector<Index> sample(sizes.empty() ? 0 : sampled);
    for (size_t at = 0; at < sample.size(); ++at) sample[at] = Index(at * sizes.size() / sampled);
    Alone alone;
    mean_words_ = Operands(alone.workers, *this, sample).mean_words();
  }

  // As many floats as take the room of a row, and as many again for its line of a tile.
  double mean_terms() const { return 2 * double(words()); }
  double entry_cycles() const { return 0.8 + mean_words_ / 16; }
  double fetch_cycles() const { return 2 * double(words()); }

  template <class T>
  void with_outer(auto&& action) const {
    wm::with_outer<Products, T>(formula, action);
  }

 private:
  size_t words() const { return row_bytes() / sizeof(Word); }
  bool has_bytes() const { return lattice.cells == Lattice::Cells::bytes; }
  static Words words_at(const std::uint8_t* row, size_t word) {
    return (Words)wm::load(row + word * sizeof(Word));
  }

  // Bytes are multiplied as unsigned by signed, so those of a panel are lowered by this. Each sum
  // starts from what that takes away.
  static constexpr Word lowering = 128;

  // The side rows, in bands of a tile's height.
  class Operands {
   public:
    struct Band {
      const std::uint8_t* rows[height];
      Word starts[height];
      std::span<const Word> used;  // the words that are not zero in all the rows
    };

    Operands(Workers& workers, const IntegerRows& source, Indices rows)
        : bands_(round_up(rows.size(), height) / height), used_(bands_.size() * source.words()) {
      const auto fill = [&](size_t first, size_t last, Workers&) {
        for (size_t b = first; b < last; ++b) {
          for (size_t h = 0; h < height; ++h) {
            const Index row = rows[std::min(b * height + h, rows.size() - 1)];
            bands_[b].rows[h] = source.row(row);
            bands_[b].starts[h] = source.has_bytes() ? lowering * source.sum(row) : 0;
          }
          list_words(bands_[b], source.words(), used_.data() + b * source.words());
        }
      };
      workers.for_ranges(bands_.size(), height * source.fetch_cycles(), fill);
    }

    const Band& band(size_t row) const { return bands_[row / height]; }
    double mean_words() const {
      double mean = 0;
      for (const Band& each : bands_) mean += double(each.used.size()) / double(bands_.size());
      return mean;
    }

   private:
    static void list_words(Band& band, size_t count, Word* out) {
      const Words first_places{0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
      size_t found = 0;
      for (size_t k = 0; k < count; k += step) {
        Words any{};
        for (const std::uint8_t* row : band.rows) any |= words_at(row, k);
        const __mmask16 used = _mm512_test_epi32_mask((__m512i)any, (__m512i)any);
        const auto places = (__m512i)(first_places + Word(k));
        store(out + found, (Words)_mm512_maskz_compress_epi32(used, places));
        found += size_t(std::popcount(used));
      }
      band.used = {out, found};
    }

    std::vector<Band> bands_;
    Aligned<Word> used_;
  };

  // Sets panel[k * panel_width + i] to word k of row i. Spare lanes repeat the last row.
  __attribute__((noinline)) void transpose(Indices rows, Word* panel) const {
    constexpr Words zip{0, 16, 1, 17, 2, 18, 3, 19, 4, 20, 5, 21, 6, 22, 7, 23};
    const Word top_bits = has_bytes() ? std::bit_cast<Word>(0x80808080u) : 0;
    for (size_t left = 0; left < panel_width; left += step) {
      const std::uint8_t* from[step];
      for (size_t i = 0; i < step; ++i) from[i] = row(rows[std::min(left + i, rows.size() - 1)]);
      for (size_t k = 0, count = words(); k < count; k += step) {
        Words square[step], zipped[step];
        WM_UNROLL for (size_t i = 0; i < step; ++i) square[i] = words_at(from[i], k) ^ top_bits;
        // Interleaving the upper half of the lines with the lower, four times, transposes them.
        WM_UNROLL for (size_t round = 0; round < 4; ++round) {
          WM_UNROLL for (size_t i = 0; i < step; ++i) {
            zipped[i] = (Words)_mm512_permutex2var_epi32((__m512i)square[i / 2],
                                                         (__m512i)(zip + Word(i % 2 * step / 2)),
                                                         (__m512i)square[i / 2 + step / 2]);
          }
          WM_UNROLL for (size_t i = 0; i < step; ++i) square[i] = zipped[i];
        }
        WM_UNROLL for (size_t i = 0; i < step; ++i) {
          store(panel + (k + i) * panel_width + left, square[i]);
        }
      }
    }
  }

  // In assembly, because the rest of the build must run on processors without VNNI.
  template <bool Bytes>
  WM_INLINE static Words add_products(Words sum, Words side, Words panel) {
    if constexpr (Bytes) {
      asm("vpdpbusd %2, %1, %0" : "+v"(sum) : "v"(side), "v"(panel));
    } else {
      asm("vpdpwssd %2, %1, %0" : "+v"(sum) : "v"(side), "v"(panel));
    }
    return sum;
  }

  template <bool Bytes>
  __attribute__((noinline)) static void multiply(const Operands::Band& band, const Word* panel,
                                                 Word* out) {
    Words sum[height][vectors];
    WM_UNROLL for (size_t h = 0; h < height; ++h) {
      WM_UNROLL for (size_t v = 0; v < vectors; ++v) sum[h][v] = splat(band.starts[h]);
    }
    for (const Word used : band.used) {
      const auto k = size_t(used);
      WM_UNROLL for (size_t h = 0; h < height; ++h) {
        Word z;
        std::memcpy(&z, band.rows[h] + k * sizeof z, sizeof z);
        WM_UNROLL for (size_t v = 0; v < vectors; ++v) {
          const Words x = wm::load(panel + k * panel_width + v * step);
          sum[h][v] = add_products<Bytes>(sum[h][v], splat(z), x);
        }
      }
    }
    WM_UNROLL for (size_t h = 0; h < height; ++h) {
      WM_UNROLL for (size_t v = 0; v < vectors; ++v) {
        store(out + h * panel_width + v * step, sum[h][v]);
      }
    }
  }

 public:
  template <class T>
  struct Side : Operands {
    Aligned<T> offsets;

    Side(Workers& workers, const IntegerRows& source, Indices rows)
        : Operands(workers, source, rows), offsets(rows.size()) {
      for (size_t j = 0; j < size(); ++j) offsets[j] = T(source.offset(rows[j]));
    }
    size_t size() const { return offsets.size(); }
  };

  template <class T>
  class Panel {
   public:
    static constexpr size_t width = panel_width;

    Panel(const IntegerRows& source, const Side<T>& side)
        : source_(source), side_(side), words_(source.words() * width) {}

    void load(Indices rows) {
      for (size_t i = 0; i < rows.size(); ++i) offsets_[i] = T(source_.offset(rows[i]));
      source_.transpose(rows, words_.data());
    }

    // Calls sink(j, v, kernel values) for side rows [first, last).
    template <class Outer, class Sink>
    WM_INLINE void sweep(size_t first, size_t last, Outer outer, Sink sink) const {
      const auto scale = T(source_.formula.scale() * source_.lattice.step * source_.lattice.step);
      const auto fill = source_.has_bytes() ? multiply<true> : multiply<false>;
      for (size_t top = first / height * height; top < last; top += height) {
        alignas(64) Word products[height * width];
        fill(side_.band(top), words_.data(), products);
        for (size_t j = std::max(top, first); j < std::min(top + height, last); ++j) {
          Vec<T> tile[1][width / lanes<T>];
          WM_UNROLL for (size_t at = 0; at < width; at += lanes<T>) {
            tile[0][at / lanes<T>] = scale * converted(products + (j - top) * width + at) +
                                     (wm::load(offsets_ + at) + side_.offsets[j]);
          }
          finish_tile<T>(tile, j, outer, sink);
        }
      }
    }

   private:
    WM_INLINE static Vec<T> converted(const Word* from) {
      if constexpr (is_single<T>) {
        return __builtin_convertvector(wm::load(from), Vec<T>);
      } else {
        return _mm512_maskz_cvtepi32_pd(0xFF, _mm256_load_si256((const __m256i*)from));
      }
    }

    const IntegerRows& source_;
    const Side<T>& side_;
    Aligned<Word> words_;
    alignas(64) T offsets_[width] = {};
  };

 private:
  double offset(Index i) const { return formula.offset(sizes[size_t(i)]); }

  double mean_words_;
};

}  // namespace wm
