#include "replay.hpp"

#include <cstring>
#include <stdexcept>

namespace anyhip {
namespace {

// Handing a shorter step to another core costs more than running it.
constexpr float worth_moving = 0.5f * microsecond;

}  // namespace

OwnedWork::OwnedWork(const Work& work) : work_(work) {
  if (work.argument_bytes == 0) return;
  arguments_.reset(new std::max_align_t[(work.argument_bytes - 1) / sizeof arguments_[0] + 1]);
  work_.arguments = memcpy(arguments_.get(), work.arguments, work.argument_bytes);
}

void Replay::add(const Work& work, const std::vector<uint32_t>& after) {
  for (uint32_t earlier : after) {
    if (earlier >= steps_.size()) throw std::out_of_range("a step may follow only earlier steps");
    edges_.emplace_back(earlier, steps_.size());
  }
  steps_.push_back({OwnedWork(work), uint32_t(after.size())});
}

void Replay::seal() {
  successors_.resize(edges_.size());
  arrivals_ = decltype(arrivals_)(steps_.size());
  ready_.resize(steps_.size());
  for (auto [from, to] : edges_) ++steps_[from].last_successor;
  uint32_t position = 0;
  for (uint32_t index = 0; index < steps_.size(); ++index) {
    Step& step = steps_[index];
    uint32_t count = step.last_successor;
    step.first_successor = step.last_successor = position;
    position += count;
    leaves_ += count == 0;
    if (step.predecessors == 0) ready_[roots_++] = index;
    branches_ |= count > 1 || roots_ > 1;
  }
  for (auto [from, to] : edges_) successors_[steps_[from].last_successor++] = to;
  edges_ = decltype(edges_)();
}

void Replay::update(uint32_t index, const Work& work) {
  if (index >= steps_.size()) throw std::out_of_range("the command list has no such step");
  if (!updates_) updates_ = std::make_unique<Updates>();
  updates_->insert_or_assign(index, OwnedWork(work));
}

bool Replay::start(const Context& context, Task& queue, std::unique_ptr<Updates> updates) {
  if (updates) {
    for (auto& [index, work] : *updates) steps_[index].work = std::move(work);
  }
  if (!branches_) {
    for (const Step& step : steps_) execute(context, step.work.get());
    return true;
  }
  device_ = &context.device;
  queue_ = &queue;
  taken_.store(0, relaxed);
  offered_.store(roots_, relaxed);
  leaves_left_.store(leaves_, relaxed);
  open(context.priority, steps_.size());
  bool ended = help(context.worker) != nullptr;
  leave();
  return ended;
}

void Replay::finish(Worker& worker) {
  if (branches_) close(worker);
}

Task* Replay::help(Worker& worker) {
  Context context{worker, *device_, queue_->priority};
  float delay = 0;  // How long this thread has kept offered steps waiting.
  for (uint32_t index = take(); index != no_step;) {
    const Step& step = steps_[index];
    if (waiting() > 0) {
      float time = estimate(step.work.get());
      if (time >= worth_moving && (delay += time) >= worth_sharing) {
        recruit(std::max(cores(), 2u));
        delay = 0;
      }
    }
    execute(context, step.work.get());
    if (step.first_successor == step.last_successor && --leaves_left_ == 0) return queue_;
    index = release_successors(step);
    if (index == no_step) index = take();
  }
  return nullptr;
}

// Gives one successor that is now ready, for this thread to go on with, and offers the others.
uint32_t Replay::release_successors(const Step& step) {
  uint32_t kept = no_step;
  for (uint32_t at = step.first_successor; at < step.last_successor; ++at) {
    uint32_t index = successors_[at], predecessors = steps_[index].predecessors;
    if (predecessors > 1) {
      if (++arrivals_[index] < predecessors) continue;
      arrivals_[index].store(0, relaxed);
    }
    if (kept == no_step) {
      kept = index;
    } else {
      offer(index);
    }
  }
  return kept;
}

void Replay::offer(uint32_t index) {
  Lock lock(offer_lock_);
  uint64_t end = offered_.load(relaxed);
  ready_[end] = index;
  offered_.store(end + 1, std::memory_order_release);
}

uint32_t Replay::take() {
  for (uint64_t next = taken_.load(relaxed); next < offered_.load(std::memory_order_acquire);) {
    if (taken_.compare_exchange_weak(next, next + 1, relaxed)) return ready_[next];
  }
  return no_step;
}

}  // namespace anyhip
