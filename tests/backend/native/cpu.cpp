// Drives the CPU back end's C++ with no Python, so that sanitizers can watch it.
// Data is plain memory, so any order that the engine fails to give shows up as a race.
#include <array>
#include <cstdio>
#include <cstdlib>
#include <numeric>
#include <random>
#include <thread>

#include "queue.hpp"

using namespace anyhip;

#define CHECK(condition) \
  ((condition) ? void() : (fprintf(stderr, "line %d: %s\n", __LINE__, #condition), abort()))

struct Operands {
  uint64_t* data;
  uint64_t value;
};

const Operands& arguments(const anyhip_launch* launch) { return *static_cast<const Operands*>(launch->arguments); }

void add(const anyhip_launch* launch, anyhip_worker*, uint64_t first, uint64_t last) {
  while (first < last) arguments(launch).data[first++] += arguments(launch).value;
}

// Slow enough to be shared.
void add_slowly(const anyhip_launch* launch, anyhip_worker* worker, uint64_t first, uint64_t last) {
  const anyhip_library& library = *worker->library;
  *static_cast<char*>(library.scratch(worker, 1 + first * 100)) = 1;
  auto* block = static_cast<uint64_t*>(library.allocate(worker, 8 + first));
  *block = library.clock(worker) + 5000 * (last - first);
  while (library.clock(worker) < *block) library.pause(worker, 0);
  library.release(worker, block);
  add(launch, worker, first, last);
}

void rotate(const anyhip_launch* launch, anyhip_worker* worker, uint64_t block, uint64_t) {
  auto [data, rounds] = arguments(launch);
  for (uint64_t round = 0; round < rounds; ++round) {
    uint64_t value = data[(block + 1) % launch->grid[0]];
    worker->library->grid_sync(worker);
    data[block] = value + 1;
    worker->library->grid_sync(worker);
  }
}

void strand(const anyhip_launch* launch, anyhip_worker* worker, uint64_t first, uint64_t) {
  if (first == launch->grid[0] - 1) worker->library->trap(worker);
  for (;;) worker->library->pause(worker, 0);
}

Work launch(anyhip_entry entry, uint32_t blocks, const Operands& values, bool together = false) {
  Work work{Kind::launch, sizeof values, &values, {}};
  work.launch = {reinterpret_cast<uintptr_t>(entry), {blocks, 1, 1}, {1, 1, 1}, 0, together};
  return work;
}

Work transfer(Kind kind, void* target, void* source, size_t bytes) {
  Work work{kind, 0, nullptr, {}};
  work.transfer = {uintptr_t(target), uintptr_t(source), bytes, 1, 1, 0, 0, 0, 0, 0, 1};
  return work;
}

Work on_value(Kind kind, uint64_t* word, uint64_t value) {
  Work work{kind, 0, nullptr, {}};
  work.value = {uintptr_t(word), value, UINT64_MAX, 8, 0};
  return work;
}

Work host_call(uint64_t* counter) {
  Work work{Kind::host_call, 0, nullptr, {}};
  work.call = {uintptr_t(+[](uint64_t* word) { ++*word; }), uintptr_t(counter)};
  return work;
}

void finish(Queue& queue) {
  for (bool spin = true; !queue.wait(queue.end(), millisecond, spin);) spin = false;
}

// One chain of work hops between queues, which come and go.
void hop(Device& device, unsigned seed) {
  std::mt19937 random(seed);
  std::vector<uint64_t> data(40000), spare(data.size()), expected(data.size());
  size_t bytes = data.size() * sizeof data[0];
  std::array<Queue*, 6> queues;
  for (Queue*& queue : queues) queue = new Queue(device, int(random() % 3) - 1);
  Queue* last = queues[0];
  uint64_t word = 0;
  for (uint64_t turn = 1; turn <= 1500; ++turn) {
    Queue*& queue = queues[random() % queues.size()];
    if (queue != last && random() % 10 == 0) std::exchange(queue, new Queue(device, 0))->release();
    if (random() % 8 == 0) {
      last->submit(on_value(Kind::write_value, &word, turn));
      queue->submit(on_value(Kind::wait_value, &word, turn));
    } else {
      queue->follow(*last, last->end());
    }
    last = queue;
    uint32_t blocks = 1 + random() % 40, choice = random() % 20;
    if (choice == 0) {
      queue->submit(transfer(Kind::copy, spare.data(), data.data(), bytes));
      queue->submit(transfer(Kind::fill, data.data(), nullptr, bytes));
      queue->submit(transfer(Kind::copy, data.data(), spare.data(), bytes));
    } else if (choice == 1) {
      queue->submit(host_call(&data[0]));
      ++expected[0];
    } else if (choice == 2) {
      auto* stamp = new Stamp;
      queue->submit(*stamp);
      if (random() % 2) finish(*queue), CHECK(stamp->time > 0 && data[0] == expected[0]);
      stamp->release();
    } else {
      queue->submit(launch(choice < 8 ? add_slowly : add, blocks, {data.data(), turn}));
      while (blocks > 0) expected[--blocks] += turn;
    }
  }
  for (Queue* queue : queues) finish(*queue), queue->release();
  CHECK(data == expected);
}

// Steps that share a slot are ordered, and other edges are random.
void replay(Device& device, unsigned seed) {
  std::mt19937 random(seed);
  constexpr uint32_t step_count = 60, slot_count = 7, fan_width = 4;
  std::array<uint64_t, slot_count * fan_width> data{}, expected{};
  std::vector<uint32_t> slots, latest(slot_count, step_count), values(step_count, 1);
  auto work = [&](Operands& storage, uint32_t step) {
    storage = {&data[slots[step] * fan_width], values[step]};
    return launch(random() % 2 ? add_slowly : add, fan_width, storage);
  };
  Operands storage;
  auto* list = new Replay;
  for (uint32_t step = 0; step < step_count; ++step) {
    slots.push_back(random() % slot_count);
    std::vector<uint32_t> after;
    if (uint32_t earlier = std::exchange(latest[slots[step]], step); earlier < step_count) {
      after.push_back(earlier);
    }
    if (step > 0 && random() % 3 == 0) after.push_back(random() % step);
    list->add(work(storage, step), after);
  }
  list->seal();
  std::array<Queue*, 2> queues{new Queue(device, 0), new Queue(device, 0)};
  for (int run = 0; run < 40; ++run) {
    uint32_t changed = random() % step_count;
    values[changed] = random() % 100;
    list->update(changed, work(storage, changed));
    Queue &queue = *queues[run % 2], &other = *queues[1 - run % 2];
    queue.follow(other, other.end());
    queue.submit(*list);
    for (uint32_t at = 0; at < step_count * fan_width; ++at) {
      expected[slots[at / fan_width] * fan_width + at % fan_width] += values[at / fan_width];
    }
  }
  list->release();
  for (Queue* queue : queues) finish(*queue), queue->release();
  CHECK(data == expected);
}

void cooperate_and_fault() {
  auto* device = new Device;
  auto* queue = new Queue(*device, 0);
  for (int round = 0; round < 5; ++round) {
    std::array<uint64_t, 6> data{};
    queue->submit(launch(rotate, data.size(), {data.data(), 30}, true));
    queue->submit(launch(strand, resident_per_core, {}));
    queue->submit(launch(add, data.size(), {data.data(), 1}));
    finish(*queue);
    CHECK(std::accumulate(data.begin(), data.end(), size_t{0}) == 30 * data.size());
    CHECK(device->faulted() && device->fault().cause == Cause::trap);
    device->reset();
  }
  device->release();
  queue->release();
}

int main(int, char** words) {
  CHECK(start_scheduler(atoi(words[1])));
  auto* device = new Device;
  std::vector<std::thread> threads;
  for (unsigned seed = 0; seed < 3; ++seed) {
    threads.emplace_back([=] { hop(*device, seed), replay(*device, seed); });
  }
  cooperate_and_fault();
  for (std::thread& thread : threads) thread.join();
  hop(*device, 3), replay(*device, 3);  // Alone, so that workers linger and help.
  CHECK(!device->faulted());
  device->release();
  puts("ok");
}
