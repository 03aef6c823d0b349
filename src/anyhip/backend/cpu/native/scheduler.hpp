// The threads of all CPU devices, and who gets them.
//
// A task (a queue with work) always gets a thread, soon. A shared job (a grid, a copy, a graph's run)
// gets more threads while cores are free. A monitor wakes each millisecond while either may be
// waiting, and adds threads where nothing has moved, so that what spins starves nothing (STR-9).
#pragma once

#include "worker.hpp"

namespace anyhip {

inline constexpr int highest_priority = -1, lowest_priority = 1;

class Task : public Linked<Task> {
 public:
  explicit Task(int priority) : priority(priority) {}
  // Gives a task to run next on this thread, or null.
  virtual Task* run(Worker& worker) = 0;
  const int priority;

 protected:
  ~Task() = default;
};

// Work in pieces that several threads can take. The thread that opens it is its first member.
class SharedJob : public Linked<SharedJob> {
 public:
  // Takes pieces, as a member that the scheduler added. Gives a task to run after it has left.
  virtual Task* help(Worker& worker) = 0;

  // `most_members` limits the threads that it gets when it stalls.
  void open(int priority, uint64_t most_members);
  // Asks for members up to this number, where cores are free.
  void recruit(uint64_t members);
  // Adds this many members, whatever the load.
  void conscript(uint64_t count);
  void leave();
  // Admits nobody else, and waits until all members have left. The caller is none.
  void close(Worker& worker);

  uint64_t waiting() const {
    uint64_t taken = taken_.load(relaxed), offered = offered_.load(relaxed);
    return offered > taken ? offered - taken : 0;
  }

 protected:
  ~SharedJob() = default;
  alignas(cache_line) std::atomic<uint64_t> taken_{0}, offered_{0};

 private:
  friend class Scheduler;
  static constexpr uint32_t contended = 1u << 31;
  uint32_t members() const { return members_.load(relaxed) & ~contended; }

  alignas(cache_line) std::atomic<uint32_t> members_{0};
  // The scheduler's lock guards the rest.
  int priority_ = 0;
  uint64_t wanted_ = 0, owed_ = 0, most_members_ = 0;
  uint64_t ticks_ = 0, stalled_ticks_ = 0, last_taken_ = 0;
};

// Call it before all else. False if the system refuses the first threads.
bool start_scheduler(unsigned cores);
unsigned cores();
// Whether this is the child of a fork, where our threads do not exist.
bool forked();

void schedule(Task& task);

// Whether every running worker has a core, and `spare` more are free.
bool has_cores(int spare);

// It changes whenever work wants a thread. Whoever is only adding speed then goes back to ask.
uint64_t appeals();

// For a worker whose task has run dry: spins until `word` is no longer `value`, or the worker is
// wanted elsewhere. That saves the thread that submits the next command a lock and a wake-up.
void linger(Worker& worker, const std::atomic<uint64_t>& word, uint64_t value);

// A worker that may sleep for any time. Its core counts as free.
class Blocked {
 public:
  Blocked();
  ~Blocked();
};

}  // namespace anyhip
