// A queue: packets that one thread at a time appends and one worker at a time runs, in order.
#pragma once

#include "replay.hpp"

namespace anyhip {

// When a timed fence was passed.
struct Stamp : Counted {
  uint64_t time = 0;
};

// A position is a count of packets. The queue has a worker only while it has a packet that can run.
class Queue final : public Counted, Task {
 public:
  Queue(Device& device, int priority);

  // The caller keeps these apart from each other. None blocks.
  bool try_now(const Work& work);  // A short copy or fill on an idle queue, done by the caller.
  void submit(const Work& work);
  void submit(Replay& replay);
  void submit(Stamp& stamp);
  void follow(Queue& other, uint64_t position);
  uint64_t end() const { return submitted_; }

  bool reached(uint64_t position) const { return finished_.load() >= position; }
  // For host threads. False if the time ran out, or a signal came, first.
  bool wait(uint64_t position, uint64_t timeout, bool spin);

 private:
  struct Packet;

  // A host thread, or a queue with no worker, that waits for a position of this queue.
  struct Waiter : Linked<Waiter> {
    uint64_t position = 0;
    Queue* queue = nullptr;
    std::atomic<uint32_t> woken{0};
  };

  ~Queue() override;

  Packet& reserve(size_t extra);
  void publish(Packet& packet);

  Task* run(Worker& worker) override;
  Packet& front();
  bool perform(Worker& worker, Packet& packet, Task*& successor);
  void retire(Packet& packet, Task*& successor);
  bool refill(Worker& worker, bool may_linger);

  bool enlist(Waiter& waiter);
  void update_alarm();

  Device& device_;

  // The submitter's.
  alignas(cache_line) char* tail_, *tail_limit_;
  size_t chunk_size_;
  uint64_t submitted_ = 0;

  // Twice the packets submitted, plus `attended` while the queue has or awaits a worker. It then
  // holds a reference to itself.
  static constexpr uint64_t attended = 1, one_packet = 2;
  alignas(cache_line) std::atomic<uint64_t> state_{0};

  // The worker's.
  alignas(cache_line) char* head_, *head_chunk_;
  uint64_t position_ = 0, known_ = 0;
  bool replaying_ = false;
  Waiter parked_;

  alignas(cache_line) std::atomic<uint64_t> finished_{0};
  std::atomic<uint64_t> alarm_{UINT64_MAX};  // The first waiter's position.
  Mutex waiters_lock_;
  List<Waiter> waiters_;  // By position.
};

}  // namespace anyhip
