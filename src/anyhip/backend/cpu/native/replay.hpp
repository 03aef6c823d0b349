// A command list: steps with dependencies, which run with no Python and no allocation.
#pragma once

#include <memory>
#include <unordered_map>
#include <vector>

#include "work.hpp"

namespace anyhip {

// Work that owns its arguments.
class OwnedWork {
 public:
  explicit OwnedWork(const Work& work);
  const Work& get() const { return work_; }

 private:
  Work work_;
  std::unique_ptr<std::max_align_t[]> arguments_;
};

// New work for some steps, by index.
using Updates = std::unordered_map<uint32_t, OwnedWork>;

// It runs once at a time. A thread follows one branch, and offers the others to its job.
class Replay final : public Counted, SharedJob {
 public:
  // These are for the host, one thread at a time. `after` holds indices of earlier steps.
  void add(const Work& work, const std::vector<uint32_t>& after);
  void seal();
  void update(uint32_t index, const Work& work);
  // The updates since the last call, or null. The next run takes them along to `start`.
  Updates* take_updates() { return updates_.release(); }

  // Begins a run for the task `queue`. False if this thread ran out of steps before the end: the
  // thread that does the last one then resumes the task.
  bool start(const Context& context, Task& queue, std::unique_ptr<Updates> updates);
  void finish(Worker& worker);

 private:
  static constexpr uint32_t no_step = UINT32_MAX;

  struct Step {
    OwnedWork work;
    uint32_t predecessors;
    uint32_t first_successor = 0, last_successor = 0;  // A range of `successors_`.
  };

  Task* help(Worker& worker) override;
  uint32_t take();
  void offer(uint32_t index);
  uint32_t release_successors(const Step& step);

  std::vector<Step> steps_;
  std::vector<std::pair<uint32_t, uint32_t>> edges_;  // Until `seal`.
  std::vector<uint32_t> successors_;
  uint32_t roots_ = 0, leaves_ = 0;
  bool branches_ = false;
  std::unique_ptr<Updates> updates_;

  // The state of the run. A count of arrivals goes back to 0 when its step starts.
  Device* device_ = nullptr;
  Task* queue_ = nullptr;
  std::vector<std::atomic<uint32_t>> arrivals_;
  std::vector<uint32_t> ready_;  // The roots, then the steps offered in this run.
  Mutex offer_lock_;
  std::atomic<uint32_t> leaves_left_{0};
};

}  // namespace anyhip
