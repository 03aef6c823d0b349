"""What recording a timeline adds to a call from Python. Each side is a process of its own."""

import os
import subprocess
import sys
from time import perf_counter

BATCH = 2000


def measure():
    import anyhip as hip

    launch = hip.compile("__global__ void nothing() {}").kernel("nothing")[1, 1]
    pool = hip.Pool()
    for call in launch, lambda: pool.allocate(4096).free():
        times = []
        for _ in range(30):
            hip.synchronize()
            start = perf_counter()
            for _ in range(BATCH):
                call()
            times.append((perf_counter() - start) / BATCH * 1e6)
        print(sorted(times)[len(times) // 2], flush=True)
    print(hip.Device().name, flush=True)
    os._exit(0)  # Writing the file is not what is measured.


def run(trace):
    variables = {**os.environ, "ANYHIP_TRACE": trace}
    output = subprocess.check_output([sys.executable, __file__, "child"], env=variables, text=True)
    launch, pair, name = output.splitlines()
    return float(launch), float(pair) / 2, name


if __name__ == "__main__":
    if sys.argv[1:]:
        measure()
    plain, traced = run(""), run(os.devnull)
    print(f"{plain[2]}\n{'us a call':20}{'plain':>8}{'traced':>8}{'added':>8}")
    for name, without, cost in zip(("launch", "allocate or free"), plain, traced, strict=False):
        print(f"{name:20}{without:8.2f}{cost:8.2f}{cost - without:8.2f}")
