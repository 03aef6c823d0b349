"""How time and memory grow with the number of live streams, in several patterns of order.

Target: both are linear, so the cost of one stream among 10,000 is within twice that among 1,000.
Each figure comes from a process of its own. Time is the CPU time of all threads, and memory is the
growth of the resident set, both from before the streams are made until their work has finished.
"""

import os
import subprocess
import sys
import time
from itertools import pairwise
from pathlib import Path

import anyhip as hip

COUNTS = 1000, 10_000
ROUNDS = 3


def independent(launch, streams) -> None:
    for stream in streams:
        launch(stream)


def with_the_default_stream(launch, streams) -> None:
    independent(launch, [*streams, hip.current_stream()])


def chain(launch, streams) -> None:
    for earlier, later in pairwise(streams):
        later.wait(earlier.record())
        launch(later)


def two_hubs(launch, streams) -> None:
    """Each hub waits for half of the streams, and then every stream waits for both hubs."""
    hubs = hip.Stream(), hip.Stream()
    for number, stream in enumerate(streams):
        launch(stream)
        hubs[number % 2].wait(stream.record())
    for event in [hub.record() for hub in hubs]:
        for stream in streams:
            stream.wait(event)


def with_temporaries(launch, streams) -> None:
    for stream in streams:
        hip.zeros(64, "f4", stream=stream)


PATTERNS = independent, with_the_default_stream, chain, two_hubs, with_temporaries


def resident() -> int:
    return int(Path("/proc/self/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE")


def measure(pattern, count: int) -> None:
    kernel = hip.compile("__global__ void read(const float*) {}").kernel("read")
    array = hip.zeros(1, "f4")  # All streams use it.
    kernel[1, 1](array)
    hip.synchronize()
    memory, start = resident(), time.process_time()
    streams = [hip.Stream() for _ in range(count)]
    for _ in range(ROUNDS):
        pattern(lambda stream: kernel[1, 1, 0, stream](array), streams)
    hip.synchronize()
    print((time.process_time() - start) / count * 1e6, (resident() - memory) / count / 1024)


def main() -> None:
    print(f"{hip.Device().name}: the cost of one stream, over {ROUNDS} rounds")
    for pattern in PATTERNS:
        print(f"{pattern.__name__.replace('_', ' '):26}", end="")
        for count in COUNTS:
            command = [sys.executable, __file__, pattern.__name__, str(count)]
            micros, kibibytes = map(float, subprocess.check_output(command).split())
            print(f"  of {count:6,}: {micros:6.0f} µs {kibibytes:5.1f} KiB", end="", flush=True)
        print()


if __name__ == "__main__":
    if len(sys.argv) > 1:
        measure(globals()[sys.argv[1]], int(sys.argv[2]))
    else:
        main()
