// Drives the NVIDIA back end's queues and copies from several threads, for the sanitizers.
#include <unistd.h>

#include <cstdio>
#include <cstdlib>

#include "driver.h"

#define REQUIRE(condition) \
    ((condition) ? void() : (std::fprintf(stderr, "line %d\n", __LINE__), std::abort()))

using namespace anyhip::cuda;

static int cores;
static Context& context = *new Context;

extern "C" int sched_getaffinity(pid_t, std::size_t size, cpu_set_t* set) noexcept {
  std::memset(set, 0, size);
  for (int core = 0; core < cores; ++core) CPU_SET_S(core, size, set);
  return 0;
}

struct Open : Queue {
  explicit Open(Mode mode) : Queue(context, mode, nullptr) { REQUIRE(open(0) == success); }
  ~Open() { close(); }

  std::shared_ptr<Fence> fence() {
    auto placed = std::make_shared<Fence>(context, false);
    REQUIRE(signal(placed) == success);
    return placed;
  }

  Result move(Address target, Address source, std::size_t size) {
    CopyBox box{};
    box.target.address = target, box.source.address = source;
    box.width = size, box.height = box.depth = 1;
    const Result result = copy(box);
    fence()->wait();
    return result;
  }
};

static void add_one(void* counter) { ++*static_cast<long*>(counter); }

// A plain counter goes from queue to queue, so any missing order is a race.
static void relay(unsigned seed) {
  static const Offsets first{0};
  long counter = 0, expected = 0;
  void* const address = &counter;
  const Kernel kernel{
      reinterpret_cast<Handle>(add_one), {}, false, reinterpret_cast<const char*>(&address), sizeof address, &first};
  auto queue = std::make_unique<Open>(Mode::direct);
  for (int leg = 0; leg < 60; ++leg) {
    for (int step = rand_r(&seed) % 50; step; --step, ++expected) {
      if (rand_r(&seed) % 16 == 0) {
        const auto function = reinterpret_cast<std::uintptr_t>(add_one);
        REQUIRE(!queue->call(function, reinterpret_cast<std::uintptr_t>(address)));
      } else if (!queue->try_queue(kernel, seed % 2)) {
        REQUIRE(queue->launch(kernel) == success);
      }
    }
    auto next = std::make_unique<Open>(Mode(rand_r(&seed) % 4));
    REQUIRE(next->wait(queue->fence()) == success);
    queue = std::move(next);  // The old one ends with its work pending.
  }
  queue->fence()->wait();
  REQUIRE(counter == expected);
}

// Launches go to the queue's thread only in a run without waits, with cores to spare and no other
// library about. A host call in between still follows all that came before it.
static void hurry(bool is_handed_over) {
  static const Offsets first{0};
  static std::atomic<long> handed;
  static const auto launch = driver.cuLaunchKernel;
  driver.cuLaunchKernel = [](auto... arguments) {
    handed += is_worker;
    for (const auto start = Clock::now(); Clock::now() < start + std::chrono::microseconds(3);) {
    }
    return launch(arguments...);
  };
  long counter = 0, expected = 0;
  void* const address = &counter;
  const Kernel kernel{
      reinterpret_cast<Handle>(add_one), {}, false, reinterpret_cast<const char*>(&address), sizeof address, &first};
  Open queue(Mode::adaptive);
  handed = 0;
  for (; expected < 100; ++expected) {
    REQUIRE(queue.launch(kernel) == success);
    queue.fence()->wait();
  }
  REQUIRE(handed == 0);
  for (; is_handed_over ? !handed : expected < 1000; ++expected) REQUIRE(queue.launch(kernel) == success);
  REQUIRE(bool(handed) == is_handed_over);
  for (int round = 0; round < 20; ++round, expected += 4) {
    REQUIRE(queue.launch(kernel) == success && queue.launch_first(kernel) == success);
    for (int call = 0; call < 2; ++call) {
      REQUIRE(!queue.call(reinterpret_cast<std::uintptr_t>(add_one), reinterpret_cast<std::uintptr_t>(address)));
    }
  }
  queue.fence()->wait();
  REQUIRE(counter == expected);
  driver.cuLaunchKernel = launch;
}

static void round_trip(Mode mode, std::size_t size) {
  Open queue(mode);
  std::vector<unsigned> source(size / 4 + 1), target(source.size());
  for (std::size_t index = 0; index < source.size(); index += 251) source[index] = index + 1;
  source.back() = 0;
  const Address device = fake::allocate(size, memory_device);
  REQUIRE(queue.move(device, reinterpret_cast<Address>(source.data()), size) == success);
  REQUIRE(queue.move(reinterpret_cast<Address>(target.data()), device, size) == success);
  REQUIRE(source == target);
}

static void refused_copies() {
  Open queue(Mode::direct);
  std::vector<char> bytes(17 << 20);
  const Address host = reinterpret_cast<Address>(bytes.data());
  const Address device = fake::allocate(bytes.size(), memory_device);
  for (const int passing : {0, 1}) {
    if (passing && cores == 1) break;  // The driver then gets the copy whole.
    fake::copies_until_refusal = passing;
    REQUIRE(queue.move(device, host, bytes.size()) == fake::refused);
    fake::copies_until_refusal = passing;
    REQUIRE(queue.move(host, device, bytes.size()) == fake::refused);
  }
}

// Counts how many of 256 timed copies go our way, when each way takes so long.
static int ours_of_256(CopyRace& race, double ours, double drivers) {
  int count = 0;
  for (int turn = 0; turn < 256; ++turn) {
    const bool chosen = race.choose_ours(true);
    race.note(chosen, chosen ? ours : drivers);
    count += chosen;
  }
  return count;
}

static void copies_take_the_faster_way() {
  CopyRace race;
  REQUIRE(ours_of_256(race, 2, 1) == 5);
  REQUIRE(ours_of_256(race, 2, 1) == 2 && !race.choose_ours(false));
  REQUIRE(ours_of_256(race, 1, 2) > 200);
  REQUIRE(ours_of_256(race, 1, 2) == 254 && race.choose_ours(false));
}

int main(int, char** arguments) {
  cores = std::atoi(arguments[1]);
  fake::install();
  context.handle = &context;
  fake::has_pinned_memory = false;
  round_trip(Mode::direct, 16 << 20);
  fake::has_pinned_memory = true;
  refused_copies();
  hurry(cores >= 4);
  Open{Mode::shared};
  hurry(false);
  context.is_shared = false;
  copies_take_the_faster_way();
  std::vector<std::thread> threads;
  for (unsigned seed = 0; seed < 3; ++seed) threads.emplace_back(relay, seed);
  threads.emplace_back(round_trip, Mode::direct, (1 << 20) + 1);
  threads.emplace_back(round_trip, Mode::shared, (5 << 20) - 3);
  threads.emplace_back(round_trip, Mode::threaded, (33 << 20) + 2);  // The ring wraps twice.
  for (std::thread& thread : threads) thread.join();
  REQUIRE(context.failure() == success);
  std::puts("ok");
}
