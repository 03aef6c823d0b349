#include "transfer.hpp"

#include <cstring>
#include <utility>

namespace anyhip {
namespace {

constexpr size_t piece_size = 64 << 10, longest_at_once = 16 << 10;
constexpr float bytes_per_nanosecond = 16;
// A larger copy would not stay in the cache, and is faster without it.
constexpr size_t largest_cached = 16 << 20;

char* bytes_at(uintptr_t address) { return reinterpret_cast<char*>(address); }

size_t total(const Transfer& transfer) { return transfer.width * transfer.height * transfer.depth; }

// Joins the rows, and then the slices, that lie end to end.
Transfer flatten(Transfer box, bool has_source) {
  auto adjacent = [&](size_t target_pitch, size_t source_pitch) {
    return target_pitch == box.width && (!has_source || source_pitch == box.width);
  };
  if (box.height == 1 || adjacent(box.target_row, box.source_row)) {
    box.width *= std::exchange(box.height, 1);
    if (adjacent(box.target_slice, box.source_slice)) box.width *= std::exchange(box.depth, 1);
  }
  return box;
}

// A box's bytes, counted row after row, in pieces. `Span` handles some bytes of one row.
template <class Span>
class Box final : public Pieces {
 public:
  Box(const Transfer& box, size_t piece, Span span) : box_(box), piece_(piece), span_(span) {
    count = (total(box) - 1) / piece + 1;
  }

  void run(Worker&, uint64_t first, uint64_t last) const override {
    size_t left = std::min(last * piece_, total(box_)) - first * piece_;
    size_t x = first * piece_ % box_.width, row = first * piece_ / box_.width;
    size_t y = row % box_.height, z = row / box_.height;
    while (left > 0) {
      size_t size = std::min(left, box_.width - x);
      span_(bytes_at(box_.target + z * box_.target_slice + y * box_.target_row + x),
            bytes_at(box_.source + z * box_.source_slice + y * box_.source_row + x), size);
      left -= size;
      x = 0;
      if (++y == box_.height) y = 0, ++z;
    }
  }

 private:
  const Transfer box_;
  const size_t piece_;
  const Span span_;
};

// The huge pages that a range touches.
class HugePages final : public Pieces {
 public:
  HugePages(uintptr_t address, size_t size) : start_(address), end_(address + size) {
    count = (end_ - 1) / huge_page - start_ / huge_page + 1;
  }

  void run(Worker& worker, uint64_t first, uint64_t last) const override {
    uintptr_t base = start_ / huge_page * huge_page;
    uintptr_t from = std::max(start_, base + first * huge_page);
    Guard::Shield shield(worker.guard);
    prefer_huge_pages(from, std::min(end_, base + last * huge_page) - from);
  }

 private:
  const uintptr_t start_, end_;
};

// `memcpy` does this too, but it sees only one thread's part of a copy.
void copy_past_cache(char* target, const char* source, size_t size) {
  size_t at = std::min(size, -reinterpret_cast<uintptr_t>(target) % cache_line);
  memcpy(target, source, at);
  for (; at + cache_line <= size; at += cache_line) {
    __m128i line[4];
    memcpy(line, source + at, sizeof line);
    auto* to = reinterpret_cast<__m128i*>(target + at);
#pragma GCC unroll 4
    for (int part = 0; part < 4; ++part) _mm_stream_si128(to + part, line[part]);
  }
  memcpy(target + at, source + at, size - at);
  _mm_sfence();
}

// A fill's value, as many times as fit.
uint32_t word_of(const Transfer& fill) {
  if (fill.element == 1) return (fill.value & 0xff) * 0x01010101;
  return fill.element == 2 ? (fill.value & 0xffff) * 0x00010001 : fill.value;
}

void repeat(uint32_t word, char* target, size_t size) {
  if (word == (word & 0xff) * 0x01010101) return void(memset(target, word, size));
  __m128i vector = _mm_set1_epi32(word);
  for (; size >= sizeof vector; target += sizeof vector, size -= sizeof vector) {
    _mm_storeu_si128(reinterpret_cast<__m128i*>(target), vector);
  }
  memcpy(target, &vector, size);
}

template <class Span>
void run(const Context& context, const Transfer& box, size_t piece, Span span) {
  if (total(box) == 0) return;
  if (box.width >= huge_page && has_fresh_pages(box.target, box.width)) {
    Cost unknown;
    spread(context, HugePages(box.target, box.width), unknown, now());
  }
  Box<Span> pieces(box, piece, span);
  if (estimate(box) < worth_sharing) {
    return context.worker.guard.run(context.device, 0, [&] { pieces.run(context.worker, 0, pieces.count); });
  }
  Cost cost;
  cost.set(estimate(box) / pieces.count);
  spread(context, pieces, cost, now());
}

}  // namespace

float estimate(const Transfer& transfer) { return total(transfer) / bytes_per_nanosecond; }

void copy(const Context& context, const Transfer& transfer) {
  Transfer box = flatten(transfer, true);
  // HIP leaves overlap undefined, but programs do shift a buffer within itself.
  bool overlaps = std::max(box.target, box.source) - std::min(box.target, box.source) < box.width;
  if (!overlaps && box.width >= piece_size && total(box) > largest_cached) {
    return run(context, box, piece_size, copy_past_cache);
  }
  run(context, box, overlaps ? total(box) : piece_size,
      [](char* target, const char* source, size_t size) { memmove(target, source, size); });
}

void fill(const Context& context, const Transfer& transfer) {
  // Pieces and rows begin on an element, so each span begins with the word's first byte.
  run(context, flatten(transfer, false), piece_size,
      [word = word_of(transfer)](char* target, const char*, size_t size) { repeat(word, target, size); });
}

bool try_at_once(const Work& work) {
  const Transfer& row = work.transfer;
  if (row.height != 1 || row.depth != 1 || row.width > longest_at_once) return false;
  auto body = [](const void* given) {
    const Work& work = *static_cast<const Work*>(given);
    const Transfer& row = work.transfer;
    if (work.kind == Kind::fill) return repeat(word_of(row), bytes_at(row.target), row.width);
    memmove(bytes_at(row.target), bytes_at(row.source), row.width);
  };
  return attempt(body, &work);
}

}  // namespace anyhip
