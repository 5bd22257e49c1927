// Float64 blocks of a whole pair of classes. Half of such a block lies within the classes, and is
// the same for every pair that they are in.
#include "kernel/wrapper.hpp"

namespace wm {
namespace {

// Copying an entry costs about this much.
constexpr double least_cycles_to_share = 4;

class ClassBlockGram final : public Wrapper {
 public:
  ClassBlockGram(const RowGram& tiles, Partition classes)
      : Wrapper(tiles),
        tiles_(tiles),
        classes_(std::move(classes)),
        class_of_(tiles.size()),
        own_(classes_.size()) {
    for (size_t part = 0; part < classes_.size(); ++part) {
      for (const Index row : classes_[part]) class_of_[size_t(row)] = Index(part);
    }
  }

  size_t kept_bytes() const override {
    size_t bytes = 0;
    for (size_t part = 0; part < own_.size(); ++part) {
      bytes += classes_[part].size() * own_stride(part) * sizeof(double);
    }
    return bytes;
  }

  void forget() const override { own_.clear(); }

  using Wrapper::block;
  void block(Workers& workers, Indices rows, double* out, size_t stride) const override {
    // A pair is one class, then the other, and each may be followed by copies of the first row.
    const size_t first = class_at(rows, 0);
    if (first == none || classes_[first].size() < widest_panel)
      return inner_.block(workers, rows, out, stride);
    const size_t first_size = classes_[first].size();
    const size_t start = padding_end(rows, first_size), second = class_at(rows, start);
    if (second == none || padding_end(rows, start + classes_[second].size()) != rows.size()) {
      return inner_.block(workers, rows, out, stride);
    }
    const size_t end = start + classes_[second].size();

    // What a line's last panel spills lands where the first class's own block is yet to go.
    crossing_of(first)(workers, classes_[second], out + start, stride);
    constexpr size_t side = 8;
    for (size_t left = start; left < end; left += side) {
      for (size_t j = 0; j < first_size; ++j) {
        for (size_t i = left; i < std::min(left + side, end); ++i) {
          out[i * stride + j] = out[j * stride + i];
        }
      }
    }
    copy_own(workers, first, out, stride);
    copy_own(workers, second, out + start * stride + start, stride);

    const auto is_padding = [&](size_t at) {
      return at >= end || (first_size <= at && at < start);
    };
    for (size_t j = 0; j < rows.size(); ++j) {
      double* line = out + j * stride;
      if (is_padding(j)) std::copy_n(out, end, line);
      std::fill(line + first_size, line + start, line[0]);
      std::fill(line + end, line + rows.size(), line[0]);
    }
  }

 private:
  static constexpr size_t none = size_t(-1);

  struct ClassBlock {
    std::mutex mutex;
    Aligned<double> entries;
  };

  size_t own_stride(size_t part) const { return round_up(classes_[part].size(), widest_panel); }

  // The class whose rows begin here, whole and in order.
  size_t class_at(Indices rows, size_t at) const {
    if (at >= rows.size() || own_.empty()) return none;
    const auto part = size_t(class_of_[size_t(rows[at])]);
    const Indices members = classes_[part];
    const Indices found = rows.subspan(at, std::min(members.size(), rows.size() - at));
    return std::ranges::equal(members, found) ? part : none;
  }

  static size_t padding_end(Indices rows, size_t at) {
    while (at < rows.size() && rows[at] == rows[0]) ++at;
    return at;
  }

  // Pairs come in the order of their first class, so only the latest is worth keeping.
  RowGram::Crossing crossing_of(size_t part) const {
    std::lock_guard lock(crossing_mutex_);
    if (crossed_ != part) crossing_ = tiles_.crossing(classes_[part]);
    crossed_ = part;
    return crossing_;
  }

  void copy_own(Workers& workers, size_t part, double* out, size_t stride) const {
    const size_t size = classes_[part].size(), from = own_stride(part);
    ClassBlock& own = own_[part];
    if (std::lock_guard lock(own.mutex); own.entries.empty()) {
      Aligned<double> entries(size * from);
      inner_.block(workers, classes_[part], entries.data(), from);
      own.entries = std::move(entries);
    }
    for (size_t j = 0; j < size; ++j) std::copy_n(&own.entries[j * from], size, out + j * stride);
  }

  const RowGram& tiles_;
  Partition classes_;
  std::vector<Index> class_of_;
  mutable std::vector<ClassBlock> own_;
  mutable std::mutex crossing_mutex_;
  mutable RowGram::Crossing crossing_;
  mutable size_t crossed_ = none;
};

}  // namespace

std::unique_ptr<Gram> class_block_gram(const RowGram& tiles, Partition classes, size_t bytes) {
  if (classes.size() < 3 || tiles.entry_cycles() < least_cycles_to_share) return nullptr;
  auto shared = std::make_unique<ClassBlockGram>(tiles, std::move(classes));
  if (shared->kept_bytes() > bytes) return nullptr;
  return shared;
}

}  // namespace wm
