// Large copies between pageable memory and the GPU.
//
// The driver stages them on one thread, whose memcpy is several times slower than the bus. Here
// each of several threads moves pieces through two pinned buffers, filling one while the other flies.
#pragma once

#include <sched.h>

#include <cstring>

#include "crew.h"

namespace anyhip::cuda {

struct PageableCopy {
    static constexpr std::size_t largest_piece = 2 << 20, most_threads = 8;
    static constexpr std::size_t smallest = 8 << 20;  // Below it, waking the threads does not pay.

    Context& context;
    Handle stream;
    Address target, source;
    std::size_t size;
    bool upload;
    std::size_t piece = std::min(size / (2 * most_threads) & -4096, largest_piece);
    std::atomic<std::size_t> claimed{0};
    FirstError error{};

    // Returns when the copy has finished.
    Result run() {
        static const std::size_t usable = [] {
            cpu_set_t cores;
            return sched_getaffinity(0, sizeof cores, &cores) ? 1 : CPU_COUNT(&cores);
        }();
        crew.share(std::min(most_threads, usable) - 1, [this] { help(); });
        return error.get();
    }

private:
    // A pinned buffer, and the piece that is on its way through it.
    struct Slot {
        Bounce bounce{};
        std::size_t offset = 0, length = 0;
    };

    void help() {
        Current current(context);
        Unobserved unobserved;
        Slot slots[2];
        for (unsigned turn = 0;; turn ^= 1) {
            finish(slots[turn]);
            if (!start(slots[turn])) {
                finish(slots[turn ^ 1]);
                break;
            }
        }
        for (const Slot& slot : slots) {
            if (slot.bounce.buffer) context.bounces.give_back(slot.bounce);
        }
    }

    bool start(Slot& slot) {
        const std::size_t offset = claimed.fetch_add(piece);
        if (offset >= size || error.get()) return false;
        if (!slot.bounce.buffer && error.keep(take(slot.bounce))) return false;
        const std::size_t length = std::min(piece, size - offset);
        const auto pinned = reinterpret_cast<Address>(slot.bounce.buffer);
        if (upload) std::memcpy(slot.bounce.buffer, reinterpret_cast<char*>(source) + offset, length);
        const Result result = upload ? driver.cuMemcpyAsync(target + offset, pinned, length, stream)
                                     : driver.cuMemcpyAsync(pinned, source + offset, length, stream);
        if (error.keep(result) || error.keep(driver.cuEventRecord(slot.bounce.event, stream))) {
            return false;
        }
        slot.offset = offset;
        slot.length = length;
        return true;
    }

    void finish(Slot& slot) {
        const std::size_t length = std::exchange(slot.length, 0);
        if (!length || error.keep(driver.cuEventSynchronize(slot.bounce.event)) || upload) return;
        std::memcpy(reinterpret_cast<char*>(target) + slot.offset, slot.bounce.buffer, length);
    }

    Result take(Bounce& bounce) {
        if (context.bounces.take(bounce)) return success;
        const Result result = context.take_event(false, bounce.event);
        return result ? result : driver.cuMemHostAlloc(&bounce.buffer, largest_piece, 0);
    }
};

}  // namespace anyhip::cuda
