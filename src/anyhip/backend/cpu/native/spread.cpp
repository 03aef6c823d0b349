#include "spread.hpp"

#include "debugger.hpp"
#include "library.hpp"

namespace anyhip {
namespace {

void run_guarded(Worker& worker, Device& device, const Pieces& pieces, uint64_t first, uint64_t last, Claims* claims) {
  worker.claims = claims;
  worker.guard.run(device, pieces.entry, [&] { pieces.run(worker, first, last); });
}

class Spread final : public SharedJob, Claims {
 public:
  Spread(const Context& context, const Pieces& pieces, float cost)
      : device_(context.device), pieces_(pieces), shares_(2 * cores()) {
    offered_.store(pieces.count, relaxed);
    bool resident = pieces.together || pieces.count <= resident_per_core * cores();
    if (!resident) {
      // Long ranges run faster and are claimed less often. Short ones let all threads end together.
      uint64_t brief = 2 * microsecond / cost;
      least_ = std::clamp<uint64_t>(brief, 1, pieces.count / shares_);
      most_.store(std::max<uint64_t>({64, 32 * brief, pieces.count / (32 * shares_)}), relaxed);
    }
    open(context.priority, resident ? pieces.count : 0);
  }

  // Runs the next range, and gives its length.
  uint64_t advance(Worker& worker) {
    uint64_t left = waiting();
    if (left == 0 || device_.faulted()) return 0;
    uint64_t first = 0, last = 0;
    claim(std::clamp(left / shares_, least_, most_.load(relaxed)), first, last);
    if (first < last) run_guarded(worker, device_, pieces_, first, last, pieces_.together ? nullptr : this);
    return last - first;
  }

  void claim(uint64_t length, uint64_t& first, uint64_t& last) override {
    if (waiting() == 0) return;
    first = std::min(taken_.fetch_add(length, relaxed), pieces_.count);
    last = std::min(first + length, pieces_.count);
  }

  void keep_short() override {
    if (most_.load(relaxed) != least_) most_.store(least_, relaxed);
  }

  Task* help(Worker& worker) override {
    for (uint64_t before = appeals(); advance(worker) && appeals() == before;) continue;
    if (device_.faulted()) taken_.store(pieces_.count, relaxed);
    flush_printed(worker);
    return nullptr;
  }

 private:
  Device& device_;
  const Pieces& pieces_;
  const uint64_t shares_;
  uint64_t least_ = 1;
  std::atomic<uint64_t> most_{1};
};

}  // namespace

void spread(const Context& context, const Pieces& pieces, Cost& cost, uint64_t start) {
  Worker& worker = context.worker;
  // Other blocks would interrupt the thread that is being stepped, and stop in no fixed order.
  bool is_stepped = expects_debugger.load(relaxed) && pieces.entry && !pieces.together && is_debugged();
  if (pieces.count == 1 || is_stepped) {
    run_guarded(worker, context.device, pieces, 0, pieces.count, nullptr);
    if (!is_stepped) cost.set(now() - start);
    return flush_printed(worker);
  }
  float each = cost.get();
  Spread job(context, pieces, each);
  auto share = [&](float left) {
    if (left < worth_sharing) return false;
    job.recruit(std::min<float>(cores(), 2 * left / worth_sharing));
    return true;
  };
  if (pieces.together) job.conscript(pieces.count - 1);
  bool shared = pieces.together || share(each * pieces.count);
  uint64_t done = job.advance(worker);
  // The same kernel may be far heavier with these arguments than it was with the last.
  if (!shared && done > 0) share(float(now() - start) / done * job.waiting());
  while (uint64_t length = job.advance(worker)) done += length;
  if (done > 0) cost.set(float(now() - start) / done);
  flush_printed(worker);
  job.leave();
  job.close(worker);
}

}  // namespace anyhip
