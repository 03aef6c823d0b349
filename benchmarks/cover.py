"""What coverage costs kernels. Each side is its own process, and a time is the best of several.

python benchmarks/cover.py
"""

import json
import os
import subprocess
import sys
import tempfile
from statistics import geometric_mean
from time import perf_counter

from kernels.cases import CASES, ELEMENTS, SOURCE, inputs


def time_kernels():
    import anyhip as hip

    module = hip.compile(SOURCE)
    arrays = *map(hip.array, inputs()), hip.zeros(ELEMENTS, "f4")

    def once(name, case):
        start = perf_counter()
        module.kernel(name)[case.grid, case.block](case.n, *arrays)
        hip.synchronize()
        return (perf_counter() - start) * 1e3

    return {name: min(once(name, case) for _ in range(8)) for name, case in CASES.items()}


def under(*mode):
    command = [sys.executable, "-m", "anyhip", *mode, __file__, "--kernels"]
    return json.loads(subprocess.check_output(command, env={**os.environ, "ANYHIP_DEVICES": "cpu"}))


def main():
    with tempfile.TemporaryDirectory() as folder:
        plain, covered = under("run"), under("cover", "-o", f"{folder}/out.info")
    ratios = {name: covered[name] / plain[name] for name in CASES}
    print(f"{'':18}{'plain, ms':>10}{'covered/plain':>15}")
    for name, ratio in ratios.items():
        print(f"{name:18}{plain[name]:10.1f}{ratio:15.2f}")
    print(f"{'geometric mean':28}{geometric_mean(ratios.values()):15.2f}")


if __name__ == "__main__":
    if sys.argv[1:] == ["--kernels"]:
        print(json.dumps(time_kernels()))
    else:
        main()
