#include "queue.hpp"

#include <cstring>
#include <utility>

#include "transfer.hpp"

namespace anyhip {
namespace {

// A queue that is hardly used stays small.
constexpr size_t first_chunk = 512, largest_chunk = 16 << 10;

}  // namespace

// Packets lie one after another in chunks, each followed by its arguments. A chunk ends in a link.
// A packet holds a reference to what it points to.
struct alignas(16) Queue::Packet {
  enum Type : uint32_t { work_packet, replay_packet, stamp_packet, follow_packet, link_packet } type;
  uint32_t size;
  union {
    Work work;
    struct {
      Replay* list;
      Updates* updates;
    } replay;
    Stamp* stamp;
    struct {
      Queue* queue;
      uint64_t position;
    } follow;
    char* link;
  };
};

Queue::Queue(Device& device, int priority)
    : Task(std::clamp(priority, highest_priority, lowest_priority)), device_(device), chunk_size_(first_chunk) {
  head_ = head_chunk_ = tail_ = new char[chunk_size_];
  tail_limit_ = tail_ + chunk_size_;
  parked_.queue = this;
  device_.retain();
}

Queue::~Queue() {
  delete[] head_chunk_;
  device_.release();
}

// Submitting.

Queue::Packet& Queue::reserve(size_t extra) {
  size_t size = sizeof(Packet) + (extra + alignof(Packet) - 1) / alignof(Packet) * alignof(Packet);
  size_t room = size + sizeof(Packet);
  if (room > size_t(tail_limit_ - tail_)) {
    chunk_size_ = std::max(room, std::min(2 * chunk_size_, largest_chunk));
    char* chunk = new char[chunk_size_];
    Packet& link = *new (tail_) Packet;
    link.type = Packet::link_packet;
    link.link = tail_ = chunk;
    tail_limit_ = chunk + chunk_size_;
  }
  Packet& packet = *new (tail_) Packet;
  packet.size = size;
  return packet;
}

void Queue::publish(Packet& packet) {
  tail_ += packet.size;
  ++submitted_;
  if (state_.fetch_add(one_packet) & attended) return;
  state_.fetch_or(attended);
  retain();
  schedule(*this);
}

bool Queue::try_now(const Work& work) {
  const bool is_transfer = work.kind == Kind::copy || work.kind == Kind::fill;
  return is_transfer && reached(end()) && !device_.faulted() && try_at_once(work);
}

void Queue::submit(const Work& work) {
  if (try_now(work)) return;
  Packet& packet = reserve(work.argument_bytes);
  packet.type = Packet::work_packet;
  packet.work = work;
  packet.work.arguments = &packet + 1;
  if (work.argument_bytes > 0) {
    memcpy(static_cast<void*>(&packet + 1), work.arguments, work.argument_bytes);
  }
  publish(packet);
}

void Queue::submit(Replay& replay) {
  Packet& packet = reserve(0);
  packet.type = Packet::replay_packet;
  packet.replay = {&replay, replay.take_updates()};
  replay.retain();
  publish(packet);
}

void Queue::submit(Stamp& stamp) {
  if (reached(end())) {
    stamp.time = now();
    return;
  }
  Packet& packet = reserve(0);
  packet.type = Packet::stamp_packet;
  packet.stamp = &stamp;
  stamp.retain();
  publish(packet);
}

void Queue::follow(Queue& other, uint64_t position) {
  if (&other == this || other.reached(position)) return;
  Packet& packet = reserve(0);
  packet.type = Packet::follow_packet;
  packet.follow = {&other, position};
  other.retain();
  publish(packet);
}

// Running.

// `successor` is a queue that this one has released. If this one stops before its next real work,
// the same thread goes on with it, so streams that take turns cost no wake-up.
Task* Queue::run(Worker& worker) {
  Task* successor = nullptr;
  ensure_fault_handlers(true);
  while (position_ < known_ || refill(worker, !successor)) {
    Packet& packet = front();
    // If it cannot finish now, another thread may have resumed this queue already.
    if (!perform(worker, packet, successor)) return successor;
    retire(packet, successor);
  }
  release();
  return successor;
}

// False if there are no more packets, in which case the queue is no longer attended.
bool Queue::refill(Worker& worker, bool may_linger) {
  uint64_t drained = position_ * one_packet + attended, state = state_.load();
  if (state == drained) {
    if (may_linger) linger(worker, state_, drained);
    if (state_.compare_exchange_strong(state, drained - attended)) return false;
    ensure_fault_handlers(true);
  }
  known_ = state / one_packet;
  return true;
}

Queue::Packet& Queue::front() {
  auto* packet = reinterpret_cast<Packet*>(head_);
  if (packet->type == Packet::link_packet) {
    head_ = packet->link;
    delete[] std::exchange(head_chunk_, head_);
  }
  return *reinterpret_cast<Packet*>(head_);
}

// False if the queue is parked. Whoever resumes it performs the same packet again.
bool Queue::perform(Worker& worker, Packet& packet, Task*& successor) {
  if (successor && (packet.type == Packet::work_packet || packet.type == Packet::replay_packet)) {
    schedule(*std::exchange(successor, nullptr));
  }
  Context context{worker, device_, priority};
  if (packet.type == Packet::work_packet) {
    execute(context, packet.work);
  } else if (packet.type == Packet::replay_packet) {
    auto [list, updates] = packet.replay;
    if (!std::exchange(replaying_, true) && !list->start(context, *this, std::unique_ptr<Updates>(updates))) {
      return false;
    }
    replaying_ = false;
    list->finish(worker);
    list->release();
  } else if (packet.type == Packet::stamp_packet) {
    packet.stamp->time = now();
    packet.stamp->release();
  } else {
    auto [other, position] = packet.follow;
    parked_.position = position;
    if (!other->reached(position) && other->enlist(parked_)) return false;
    other->release();
  }
  return true;
}

void Queue::retire(Packet& packet, Task*& successor) {
  head_ += packet.size;
  finished_.store(++position_);  // Either `enlist` sees this, or we see its alarm.
  if (position_ < alarm_.load()) return;
  Lock lock(waiters_lock_);
  for (Waiter* waiter; (waiter = waiters_.first()) && waiter->position <= position_;) {
    waiters_.remove(*waiter);
    if (!waiter->queue) {
      waiter->woken.store(1);
      futex_wake(&waiter->woken);
    } else if (successor) {
      schedule(*waiter->queue);
    } else {
      successor = waiter->queue;
    }
  }
  update_alarm();
}

// Waiting.

void Queue::update_alarm() { alarm_.store(waiters_.first() ? waiters_.first()->position : UINT64_MAX); }

// False if the position has been reached already.
bool Queue::enlist(Waiter& waiter) {
  Lock lock(waiters_lock_);
  Waiter* before = waiters_.last();
  while (before && before->position > waiter.position) before = before->previous;
  waiters_.insert_after(before, waiter);
  update_alarm();
  if (!reached(waiter.position)) return true;
  waiters_.remove(waiter);
  update_alarm();
  return false;
}

bool Queue::wait(uint64_t position, uint64_t timeout, bool spin) {
  static thread_local Spinner spinner;
  if (spin && has_cores(1) && spinner.until([&] { return reached(position); })) return true;
  Waiter waiter;
  waiter.position = position;
  if (!enlist(waiter)) return true;
  futex_wait(&waiter.woken, 0, timeout);
  if (waiter.woken.load()) return true;
  Lock lock(waiters_lock_);
  if (waiter.woken.load()) return true;
  waiters_.remove(waiter);
  update_alarm();
  return false;
}

}  // namespace anyhip
