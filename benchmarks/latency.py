"""From a small kernel's source to its first result on the CPU device, in milliseconds.

    python benchmarks/latency.py

Each figure is the CPU time of the process and of its compilers, the best of several.
"""

import os
import resource
import subprocess
import sys
import tempfile
import time

SOURCE = "__global__ void k(float *y) { int i = threadIdx.x; if (i < %d) y[i] = sinf(y[i]); }"
STARTS = {
    "A new kernel": "",
    "With halves and complex numbers": "#include <hip/hip_fp16.h>\n#include <hip/hip_complex.h>\n",
    "With <algorithm> and <complex>": "#include <algorithm>\n#include <complex>\n",
}


def cpu_time():
    return time.process_time() + sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])


def launch_each(start, numbers):
    import anyhip as hip

    out, compile_ = hip.zeros(256, "f4"), hip.compile
    for number in numbers:
        before = cpu_time()
        compile_(start + SOURCE % number).kernel("k")[1, 256](out)
        hip.synchronize()
        print(1e3 * (cpu_time() - before))


def in_new_process(cache, start, *numbers):
    variables = os.environ | {"ANYHIP_CACHE": cache, "ANYHIP_DEVICES": "cpu"}
    command = [sys.executable, __file__, start, *map(str, numbers)]
    return [*map(float, subprocess.check_output(command, env=variables).split())]


def main():
    with tempfile.TemporaryDirectory() as cache:
        rows = {"With an empty cache": in_new_process(cache, "", 1)}
        for name, start in STARTS.items():
            rows[name] = in_new_process(cache, start, *range(10, 20))
        rows["A process's first, if it is new"] = [
            in_new_process(cache, "", n)[0] for n in (2, 3, 4)
        ]
        rows["A process's first, from the cache"] = [in_new_process(cache, "", 1)[0] for _ in "123"]
    for name, times in rows.items():
        print(f"{name:40}{min(times):7.1f}")


if __name__ == "__main__":
    if sys.argv[1:]:
        launch_each(sys.argv[1], map(int, sys.argv[2:]))
    else:
        main()
