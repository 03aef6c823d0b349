// Copies to shared memory that a thread has started with `cp.async`, and not yet waited for.
//
// The CPU makes such a copy at once, but a GPU at any time up to the wait. So nobody may touch its target
// meanwhile, and at the wait it counts as written once more.
#pragma once

#include "races.hpp"

namespace anyhip::threads {

// One worker's.
class AsyncCopies {
 public:
  AsyncCopies(Launch& launch, Arena& arena, RaceFinder& races) : launch_(launch), arena_(arena), races_(races) {}

  // The target has just been written.
  void start(Block& block, Party party, uint64_t address) {
    if (!launch_.finds_races || !party.site->number || address % word_bytes) return;
    if (!block.shared.holds(address, party.site->bytes)) return;
    if (block.copies.empty()) {
      block.copies.resize(launch_.threads);
      block.copiers = arena_.make<uint32_t>((block.shared.end - block.shared.start) / word_bytes + 1);
    }
    block.copies[index_of(party.thread)].push_back({party.site, address, 0});
    mark(block, {party.site, address}, index_of(party.thread) << ANYHIP_SITE_BITS | party.site->number);
    ++block.copy_count;
  }

  void commit(Block& block, Thread thread) {
    if (!block.copy_count) return;
    for (AsyncCopy& copy : block.copies[index_of(thread)]) ++copy.commits;
  }

  // Ends the copies that have been followed by at least so many commits.
  void await(Block& block, Thread thread, uint64_t commits) {
    if (!block.copy_count) return;
    std::vector<AsyncCopy>& copies = block.copies[index_of(thread)];
    auto copy = copies.begin();
    for (; copy != copies.end() && copy->commits >= commits; ++copy, --block.copy_count) {
      mark(block, *copy, 0);
      Site site = copy->site;
      races_.in_shared(block, {site, thread, 1, copy->address, 0, site->bytes, nullptr, nullptr, block.shared});
    }
    copies.erase(copies.begin(), copy);
  }

  // The block has finished.
  void forget(Block& block) {
    for (std::vector<AsyncCopy>& copies : block.copies) {
      for (const AsyncCopy& copy : copies) mark(block, copy, 0);
      copies.clear();
    }
    block.copy_count = 0;
  }

  ANYHIP_HOT static bool may_be_writing(const Block& block, uint64_t start, uint64_t end) {
    if (!block.copy_count) return false;
    uint32_t any = end - start > longest_scan;
    const uint32_t* last = copier(block, end - 1);
    for (const uint32_t* word = any ? last : copier(block, start); word <= last; ++word) any |= *word;
    return any;
  }

  ANYHIP_COLD void report_early(const Block& block, const Accesses& accesses) {
    ANYHIP_EACH_LANE(lane, accesses.lanes) {
      uint64_t address = accesses.address(lane);
      uint32_t* end = copier(block, address + accesses.size - 1) + 1;
      uint32_t* word = std::find_if(copier(block, address), end, [](uint32_t each) { return each; });
      if (word == end) continue;
      Party first{launch_.site_of(*word), block.number << thread_bits | *word >> ANYHIP_SITE_BITS};
      Party second{accesses.site, accesses.thread + lane};
      return launch_.report(
          {Problem::early_access, first, second, Space::shared, address, accesses.size, accesses.array});
    }
  }

 private:
  static constexpr uint64_t word_bytes = 4, longest_scan = 512;

  ANYHIP_HOT static uint32_t* copier(const Block& block, uint64_t address) {
    return block.copiers + (address - block.shared.start) / word_bytes;
  }

  static void mark(Block& block, const AsyncCopy& copy, uint32_t value) {
    std::fill_n(copier(block, copy.address), copy.site->bytes / word_bytes, value);
  }

  Launch& launch_;
  Arena& arena_;
  RaceFinder& races_;
};

}  // namespace anyhip::threads
