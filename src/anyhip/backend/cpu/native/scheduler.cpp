#include "scheduler.hpp"

#include <new>
#include <tuple>
#include <utility>

namespace anyhip {

class Scheduler {
 public:
  // Holds the lock. When it ends, it finds threads for the work that now lacks them.
  class Change;

  bool start(unsigned count);
  void work();
  void monitor();
  void watch();
  void appeal() { appeals.fetch_add(1); }

  // Read without the lock.
  int cores = 0;
  bool forked = false;
  alignas(cache_line) std::atomic<uint64_t> appeals{0};
  alignas(cache_line) std::atomic<int> lingering{0};
  alignas(cache_line) std::atomic<int> busy{0};  // Workers that are neither idle nor blocked.
  std::atomic<int64_t> queued{0};                // Tasks in the backlog.
  std::atomic<int> spinning{0};                  // Idle workers that do not sleep yet.

  alignas(cache_line) Mutex lock;
  List<SharedJob> jobs;
  List<Task> backlog[lowest_priority - highest_priority + 1];
  int64_t owed = 0;  // Queued tasks that get a thread whatever the load.

 private:
  static constexpr uint64_t tick_length = millisecond, quiet_ticks = 20, idle_life = 2 * second;

  int64_t shortfall() const;
  Task* take_task();
  SharedJob* join_job();
  bool await_call(Worker& worker);
  void tick();

  List<Worker> idle_;
  int workers_ = 0;
  int called_ = 0;  // Busy workers that have yet to look for work.
  std::atomic<uint32_t> processors_{0};

  std::atomic<uint32_t> watching_{0};
  uint64_t quiet_ticks_ = 0, stalled_ticks_ = 0;
  int64_t surge_ = 1;
};

namespace {

Scheduler scheduler;

bool spawn_worker() {
  return Worker::spawn([](void*) -> void* { return scheduler.work(), nullptr; });
}

}  // namespace

class Scheduler::Change {
 public:
  Change() { scheduler.lock.lock(); }

  ~Change() {
    Scheduler& self = scheduler;
    // Each worker that is called makes a change too, so many are woken as a tree.
    constexpr int fan_out = 3;
    const void* sleepers[fan_out];
    int asleep = 0, missing = 0;
    for (int64_t calls = std::min<int64_t>(self.shortfall(), fan_out); calls > 0; --calls) {
      ++self.called_, ++self.busy;
      if (Worker* worker = self.idle_.last()) {
        self.idle_.remove(*worker);
        if (worker->call.exchange(Worker::is_called) == Worker::is_asleep) {
          sleepers[asleep++] = &worker->call;
        }
      } else {
        ++missing, ++self.workers_;
      }
    }
    if (self.queued > self.called_) self.watch();
    self.lock.unlock();

    while (asleep > 0) futex_wake(sleepers[--asleep]);
    while (missing-- > 0) {
      if (spawn_worker()) continue;
      Lock lock(self.lock);
      --self.called_, --self.busy, --self.workers_;
      self.watch();  // The monitor tries again.
    }
  }
};

// With one worker from the start, work goes on even if the system refuses all later threads.
bool Scheduler::start(unsigned count) {
  Lock held(lock);
  if (cores == 0) {
    if (!Worker::spawn([](void*) -> void* { return scheduler.monitor(), nullptr; })) return false;
    cores = count;
    pthread_atfork(nullptr, nullptr, [] { scheduler.forked = true; });
  }
  if (workers_ == 0 && spawn_worker()) ++workers_, ++called_, ++busy;
  return workers_ > 0;
}

// How many more workers should be called.
int64_t Scheduler::shortfall() const {
  int64_t running = busy - called_;
  // Past this, short tasks are served sooner by the threads that are running than by more.
  int64_t task_room = 2 * cores + 2 - running;
  int64_t needed = std::max(owed, std::min(queued - lingering, task_room));
  int64_t wanted = 0;
  for (SharedJob* job = jobs.first(); job; job = job->next) {
    int64_t waiting = job->waiting(), due = std::min<int64_t>(job->owed_, waiting);
    needed += due;
    wanted += std::clamp<int64_t>(job->wanted_ - job->members() - due, 0, waiting - due);
  }
  return needed + std::clamp<int64_t>(cores - running - needed, 0, wanted) - called_;
}

Task* Scheduler::take_task() {
  for (List<Task>& tasks : backlog) {
    if (Task* task = tasks.first()) {
      tasks.remove(*task);
      --queued;
      owed -= owed > 0;
      stalled_ticks_ = 0;
      return task;
    }
  }
  return nullptr;
}

SharedJob* Scheduler::join_job() {
  auto rank = [](SharedJob& job) { return std::tuple(!job.owed_, job.priority_, job.members()); };
  bool has_core = busy - called_ <= cores;
  SharedJob* best = nullptr;
  for (SharedJob* job = jobs.first(); job; job = job->next) {
    bool admits = job->owed_ > 0 || (has_core && job->members() < job->wanted_);
    if (admits && job->waiting() > 0 && (!best || rank(*job) < rank(*best))) best = job;
  }
  if (best) {
    best->owed_ -= best->owed_ > 0;
    ++best->members_;
  }
  return best;
}

void Scheduler::work() {
  Worker worker(processors_++ % cores);
  for (bool was_called = true;;) {
    Task* task;
    SharedJob* job = nullptr;
    {
      Change change;
      called_ -= std::exchange(was_called, false);
      if (!(task = take_task()) && !(job = join_job())) {
        --busy;
        worker.call.store(Worker::is_spinning);
        idle_.append(worker);
      }
    }
    if (job) {
      task = job->help(worker);
      job->leave();
    } else if (!task && !(was_called = await_call(worker))) {
      return;
    }
    while (task) task = task->run(worker);
  }
}

// False if the worker has been idle for so long that it should end.
bool Scheduler::await_call(Worker& worker) {
  auto called = [&] { return worker.call.load() == Worker::is_called; };
  bool at_once = ++spinning + busy <= cores && worker.for_call.until(called);
  --spinning;
  uint32_t state = Worker::is_spinning;
  if (at_once || !worker.call.compare_exchange_strong(state, Worker::is_asleep)) return true;

  uint64_t timeout = idle_life;
  while (futex_wait(&worker.call, Worker::is_asleep, timeout), !called()) {
    Lock held(lock);
    if (!called() && workers_ > cores) {
      idle_.remove(worker);
      --workers_;
      return false;
    }
    timeout = forever;
  }
  ensure_fault_handlers(false);
  return true;
}

void Scheduler::watch() {
  quiet_ticks_ = 0;
  if (!watching_.load(relaxed)) {
    watching_.store(1);
    futex_wake(&watching_);
  }
}

void Scheduler::monitor() {
  pthread_setname_np(pthread_self(), "anyhip monitor");
  for (;;) {
    while (!watching_.load()) futex_wait(&watching_, 0);
    sleep_for(tick_length);
    Change change;
    tick();
  }
}

void Scheduler::tick() {
  if (queued > 0 || jobs.first()) quiet_ticks_ = 0;
  if (++quiet_ticks_ > quiet_ticks) watching_.store(0);

  // Work that is merely long also looks stalled. Patience grows with the load, which bounds the
  // threads that such work gets, and each step doubles, which keeps real stalls short.
  uint64_t patience = 1 + busy / 2;
  if (queued == 0) {
    stalled_ticks_ = 0, surge_ = 1;
  } else if (++stalled_ticks_ > patience) {
    owed = std::min(queued.load(), surge_);
    stalled_ticks_ = 0, surge_ = 2 * owed;
  }
  for (SharedJob* job = jobs.first(); job; job = job->next) {
    if (job->ticks_++ > 0) job->wanted_ = std::max<uint64_t>(job->wanted_, cores);
    uint64_t taken = job->taken_.load(relaxed), members = job->members();
    if (std::exchange(job->last_taken_, taken) != taken || job->waiting() == 0) {
      job->stalled_ticks_ = 0;
    } else if (++job->stalled_ticks_ >= patience && members < job->most_members_) {
      job->owed_ = std::max(job->owed_, std::min(members, job->most_members_ - members));
      job->stalled_ticks_ = 0;
    }
  }
}

void SharedJob::open(int priority, uint64_t most_members) {
  members_.store(1, relaxed);
  priority_ = priority;
  most_members_ = most_members;
  wanted_ = owed_ = ticks_ = stalled_ticks_ = last_taken_ = 0;
  Lock lock(scheduler.lock);
  scheduler.jobs.append(*this);
  scheduler.watch();
}

void SharedJob::recruit(uint64_t members) {
  if (this->members() >= members) return;
  Scheduler::Change change;
  wanted_ = members;
  if (!has_cores(members - this->members())) scheduler.appeal();
}

void SharedJob::conscript(uint64_t count) {
  Scheduler::Change change;
  owed_ += count;
}

void SharedJob::leave() {
  if (members_.fetch_sub(1) == (contended | 1)) futex_wake(&members_);
}

void SharedJob::close(Worker& worker) {
  {
    Lock lock(scheduler.lock);
    scheduler.jobs.remove(*this);
  }
  auto empty = [&] { return members_.load() == 0; };
  if (has_cores(0) ? worker.for_peer.until(empty) : empty()) return;
  for (uint32_t state = members_ |= contended; state != contended; state = members_) {
    futex_wait(&members_, state);
  }
}

bool start_scheduler(unsigned cores) { return scheduler.start(cores); }
unsigned cores() { return scheduler.cores; }
bool forked() { return scheduler.forked; }
bool has_cores(int spare) { return scheduler.busy.load(relaxed) + spare <= scheduler.cores; }
uint64_t appeals() { return scheduler.appeals.load(); }

void schedule(Task& task) {
  Scheduler::Change change;
  scheduler.backlog[task.priority - highest_priority].append(task);
  ++scheduler.queued;
  scheduler.owed += task.priority == highest_priority && scheduler.lingering == 0;
  scheduler.appeal();
}

void linger(Worker& worker, const std::atomic<uint64_t>& word, uint64_t value) {
  uint64_t before = appeals();
  if (!has_cores(1) || scheduler.queued > 0) return;
  ++scheduler.lingering;
  worker.for_work.until([&] { return word.load(relaxed) != value || appeals() != before; });
  --scheduler.lingering;
  // The scheduler counted on this worker, which has found work of its own.
  if (appeals() != before && word.load(relaxed) != value) Scheduler::Change change;
}

Blocked::Blocked() {
  Scheduler::Change change;
  --scheduler.busy;
}

Blocked::~Blocked() { ++scheduler.busy; }

}  // namespace anyhip
