// Sets of addresses, exact to the byte. Ranges and regular strides take constant room.
#pragma once

#include <algorithm>
#include <cstdint>
#include <vector>

namespace anyhip {

// Memory is cut into words of 64 bytes. A run gives the same members in each of some words.
class ByteSet {
 public:
  // Words come in rising order, though the last one may come again.
  void append(uint64_t first, uint64_t end, uint64_t bits) {
    if (!bits || first == end) return;
    if (!runs_.empty() && runs_.back().end > first) {
      uint64_t merged = runs_.back().bits | bits;
      if (--runs_.back().end == runs_.back().first) runs_.pop_back();
      append(first, first + 1, merged);
      return append(first + 1, end, bits);
    }
    if (!runs_.empty() && runs_.back().end == first && runs_.back().bits == bits) {
      runs_.back().end = end;
    } else {
      runs_.push_back({first, end, bits});
    }
  }

  // Ranges come in rising order.
  void append_range(uint64_t start, uint64_t end) {
    if (start >= end) return;
    uint64_t first = start / 64, last = (end - 1) / 64;
    uint64_t head = all_bits << start % 64, tail = all_bits >> (63 - (end - 1) % 64);
    if (first == last) return append(first, first + 1, head & tail);
    append(first, first + 1, head);
    append(first + 1, last, all_bits);
    append(last, last + 1, tail);
  }

  bool empty() const { return runs_.empty(); }
  uint64_t start() const { return runs_.front().first * 64 + __builtin_ctzll(runs_.front().bits); }
  uint64_t end() const { return runs_.back().end * 64 - __builtin_clzll(runs_.back().bits); }

  uint64_t count() const {
    uint64_t total = 0;
    for (const Run& run : runs_) total += (run.end - run.first) * __builtin_popcountll(run.bits);
    return total;
  }

  bool equals(const ByteSet& other) const { return runs_ == other.runs_; }

  ByteSet unite(const ByteSet& other) const {
    return combine(other, 0, all_bits, [](uint64_t a, uint64_t b) { return a | b; });
  }

  ByteSet subtract(const ByteSet& other) const {
    if (empty()) return {};
    return combine(other, runs_.front().first, runs_.back().end, [](uint64_t a, uint64_t b) { return a & ~b; });
  }

  ByteSet intersect(const ByteSet& other) const {
    if (empty() || other.empty()) return {};
    return combine(other, std::max(runs_.front().first, other.runs_.front().first),
                   std::min(runs_.back().end, other.runs_.back().end), [](uint64_t a, uint64_t b) { return a & b; });
  }

 private:
  static constexpr uint64_t all_bits = ~uint64_t{0};

  struct Run {
    uint64_t first, end, bits;
    bool operator==(const Run& o) const { return first == o.first && end == o.end && bits == o.bits; }
  };

  class Reader {
   public:
    Reader(const std::vector<Run>& runs, uint64_t word) : end_(runs.end()) {
      at_ = std::partition_point(runs.begin(), end_, [=](const Run& r) { return r.end <= word; });
    }

    // The members of a word. It lowers `limit` to where they change.
    uint64_t read(uint64_t word, uint64_t& limit) {
      if (at_ != end_ && at_->end <= word) ++at_;
      if (at_ == end_) return 0;
      bool inside = at_->first <= word;
      limit = std::min(limit, inside ? at_->end : at_->first);
      return inside ? at_->bits : 0;
    }

   private:
    std::vector<Run>::const_iterator at_, end_;
  };

  template <class Operation>
  ByteSet combine(const ByteSet& other, uint64_t word, uint64_t end, Operation operation) const {
    ByteSet result;
    for (Reader a(runs_, word), b(other.runs_, word); word < end;) {
      uint64_t limit = end, bits = operation(a.read(word, limit), b.read(word, limit));
      result.append(word, limit, bits);
      word = limit;
    }
    return result;
  }

  std::vector<Run> runs_;
};

}  // namespace anyhip
