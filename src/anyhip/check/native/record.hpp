// One submitted command, as its queue sees it. Host functions of the checker's begin and end it.
#pragma once

#include <memory>

#include "journal.hpp"

namespace anyhip {

// An allocation whose bytes have yet to be marked as unwritten. See `FreshMemory` in ../device_memory.py.
struct FreshBytes {
  uint64_t address, size;
  std::vector<std::shared_ptr<FreshBytes>> earlier;  // Freed ones at the same addresses.
  std::atomic<bool> is_done{false};

  void settle(bool marks) {
    static std::mutex mutex;
    std::lock_guard lock(mutex);
    if (is_done) return;
    for (auto& each : std::exchange(earlier, {})) each->is_done = true;
    if (marks) unwritten::set(address, size, true);
    is_done = true;
  }
};

// What a copy or a fill writes. A fill has no source.
struct Transfer {
  uint64_t target, source, width, height, depth, target_row, target_slice, source_row, source_slice;

  void apply() const {
    for (uint64_t z = 0; z < depth; ++z) {
      for (uint64_t y = 0; y < height; ++y) {
        uint64_t from = source ? source + z * source_slice + y * source_row : 0;
        unwritten::copy(target + z * target_slice + y * target_row, from, width);
      }
    }
  }
};

struct Record : LogPool {
  uint64_t serial;
  void (*function)(uintptr_t);  // Of a host function.
  uintptr_t argument;
  std::vector<std::shared_ptr<FreshBytes>> fresh;
  std::vector<Transfer> transfers;
  threads::Settings settings;

  Record(uint64_t serial, uintptr_t function, uintptr_t argument)
      : serial(serial), function(reinterpret_cast<void (*)(uintptr_t)>(function)), argument(argument) {
    take = [](anyhip_log_pool* pool, const anyhip_launch* launch, const anyhip_kernel_facts* facts) {
      set_serial(in_kernel);
      return static_cast<Record*>(pool)->lend_for(*launch, facts);
    };
    put_back = [](anyhip_log_pool* self, anyhip_access_log* log) { static_cast<LogPool*>(self)->take_back(log); };
  }

  static void begin(Record* self) {
    for (auto& each : std::exchange(self->fresh, {})) each->settle(true);
    for (const Transfer& transfer : self->transfers) transfer.apply();
  }

  static void end(Record* self) {
    Footprint footprint = self->gather();
    threads::Outcome outcome = self->launch_ ? self->conclude(footprint) : threads::Outcome();
    journal.add(command_ended, self->serial, std::move(footprint), std::move(outcome));
    delete self;
  }

  static void call(Record* self) {
    journal.add(call_began, self->serial);
    set_serial(self->serial);
    self->function(self->argument);
    set_serial(0);
    end(self);
  }

 private:
  anyhip_access_log* lend_for(const anyhip_launch& launch, const anyhip_kernel_facts* facts) {
    anyhip_access_log* log = lend();
    if (facts && !log->inspector) {
      std::lock_guard lock(mutex_);
      if (!launch_) launch_.reset(new threads::Launch(std::move(settings), launch, *facts));
      log->inspector = inspectors_.emplace_back(new threads::Inspector(*launch_)).get();
    }
    return log;
  }

  // Takes out of the footprint what is neither the runtime's memory nor the host's.
  threads::Outcome conclude(Footprint& footprint) {
    threads::Outcome outcome;
    std::vector<threads::Range> own;
    for (auto& inspector : inspectors_) inspector->conclude(outcome, own);
    for (auto& [key, finding] : launch_->findings) {
      outcome.reports.push_back({finding, {describe(finding.first.site), describe(finding.second.site)}});
    }
    std::sort(own.begin(), own.end(), [](auto one, auto other) { return one.start < other.start; });
    ByteSet left_out;
    for (auto [start, end] : own)
      left_out.append_range(left_out.empty() ? start : std::max(start, left_out.end()), end);
    for (auto& [site, bytes] : footprint) bytes = left_out.empty() ? bytes : bytes.subtract(left_out);
    return outcome;
  }

  static std::string describe(threads::Site site) {
    if (!site) return {};
    const char* variable = site->text + strlen(site->text) + 1;
    return {reinterpret_cast<const char*>(site), variable + strlen(variable)};
  }

  std::mutex mutex_;
  std::unique_ptr<threads::Launch> launch_;
  std::vector<std::unique_ptr<threads::Inspector>> inspectors_;
};

}  // namespace anyhip
