// A driver stream, and the calls that put work into it. The context is current for each.
#pragma once

#include "graph.hpp"
#include "copy_race.hpp"
#include "pageable.hpp"

namespace anyhip::cuda {

// A word to wait for. The conditions are those of `Condition` in base/commands.py.
struct Watch {
  Address address;
  std::uint64_t value, mask;
  unsigned size, condition;

  bool met_by(std::uint64_t word) const {
    word &= mask;
    switch (condition) {
      case 0: return word >= value;
      case 1: return word == value;
      case 2: return word & value;
      default: return ~(word | value) & mask;
    }
  }
};

// `memory_pageable`, `memory_device`, or another value for pinned memory.
inline int memory_type(Address address) {
  int attribute = pointer_memory_type, type = memory_pageable;
  void* answer = &type;
  driver.cuPointerGetAttributes(1, &attribute, &answer, address);
  return type;
}

struct Stream {
  Context& context;
  Handle handle = nullptr;

  Result create(int priority) { return driver.cuStreamCreateWithPriority(&handle, stream_non_blocking, priority); }

  // The driver keeps a stream until its work has finished.
  Result destroy() const { return handle ? driver.cuStreamDestroy(handle) : success; }

  // The legacy stream counts as captured while any blocking stream is.
  bool captured() const {
    int status = 0;
    const Result result = driver.cuStreamIsCapturing(handle, &status);
    return result == success ? status : result == capture_implicit;
  }

  Result launch(const Kernel& kernel) const {
    const Parameters parameters(kernel);
    if (kernel.cooperative) {
      const LaunchConfig config{kernel.extent, handle, &cooperative, 1};
      return driver.cuLaunchKernelEx(&config, kernel.function, parameters.list, nullptr);
    }
    const Extent& e = kernel.extent;
    return driver.cuLaunchKernel(kernel.function, e.grid_x, e.grid_y, e.grid_z, e.block_x, e.block_y, e.block_z,
                                 e.shared, handle, parameters.list, nullptr);
  }

  Result copy(const CopyBox& box) const {
    if (box.height > 1 || box.source.array || box.target.array) return driver.cuMemcpy3DAsync(&box, handle);
    const Address target = box.target.address, source = box.source.address;
    if (box.width >= PageableCopy::smallest) {
      const int to = memory_type(target);
      const bool upload = to == memory_device;
      const bool crosses = (upload || to == memory_pageable) && PageableCopy::may_pay(box.width, upload) &&
                           memory_type(source) == (upload ? memory_pageable : memory_device);
      if (crosses && !captured()) return copy_pageable(target, source, box.width, upload);
    }
    return driver.cuMemcpyAsync(target, source, box.width, handle);
  }

  Result copy_pageable(Address target, Address source, std::size_t size, bool upload) const {
    CopyRace& race = CopyRace::of(size, upload);
    const bool timed = driver.cuStreamQuery(handle) == success;  // Else the time is that of earlier work.
    const Address device = upload ? target : source, host = upload ? source : target;
    const auto start = Clock::now();
    Result result = success;
    const bool ours = race.choose_ours(timed) && PageableCopy(context, handle, device, host, size, upload).run(result);
    if (!ours) result = driver.cuMemcpyAsync(target, source, size, handle);
    if (timed && !result) race.note(ours, std::chrono::duration<double>(Clock::now() - start).count() / size);
    return result;
  }

  Result fill(const FillBox& box) const {
    const auto row = [&](auto set) { return set(box.target, box.value, box.count, handle); };
    const auto rows = [&](auto set) { return set(box.target, box.pitch, box.value, box.count, box.height, handle); };
    const bool flat = box.height == 1;
    switch (box.element) {
      case 1: return flat ? row(driver.cuMemsetD8Async) : rows(driver.cuMemsetD2D8Async);
      case 2: return flat ? row(driver.cuMemsetD16Async) : rows(driver.cuMemsetD2D16Async);
      default: return flat ? row(driver.cuMemsetD32Async) : rows(driver.cuMemsetD2D32Async);
    }
  }

  Result write(Address address, std::uint64_t value, unsigned size) const {
    return size == 4 ? driver.cuStreamWriteValue32(handle, address, value, 0)
                     : driver.cuStreamWriteValue64(handle, address, value, 0);
  }

  // Blocks the calling thread, which reads the word through this idle stream.
  Result poll(const Watch& watch) const {
    Unobserved unobserved;
    for (Backoff backoff; !context.faulted(); backoff.pause()) {
      std::uint64_t word = 0;
      const auto local = reinterpret_cast<Address>(&word);
      Result result = driver.cuMemcpyAsync(local, watch.address, watch.size, handle);
      if (result == success) result = driver.cuStreamSynchronize(handle);
      if (result || watch.met_by(word)) return result;
    }
    return success;
  }
};

}  // namespace anyhip::cuda
