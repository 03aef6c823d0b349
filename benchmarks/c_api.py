"""What a C++ program pays to start and to make calls, beside the same program built with nvcc.

Targets: hello world within 150 ms and a launch within 1.5 µs on the CPU; on NVIDIA a launch
within 1.25 times nvcc's. NVIDIA's nvcc is taken from `NVCC`, else from /usr/local/cuda.
"""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from anyhip.backend.cuda.probe import gpu_count

SOURCE = Path(__file__).with_suffix(".cu")
NVCC = os.environ.get("NVCC", "/usr/local/cuda/bin/nvcc")


def build(compiler: list[str], output: Path) -> Path:
    subprocess.run([*compiler, "-O2", "-std=c++17", SOURCE, "-o", output], check=True)
    return output


def measure(program: Path, devices: str) -> dict[str, float]:
    def run(*arguments: str) -> tuple[float, str]:
        start = time.perf_counter()
        environment = os.environ | {"ANYHIP_DEVICES": devices}
        output = subprocess.check_output([program, *arguments], env=environment, text=True)
        return time.perf_counter() - start, output

    runs = [dict(line.split("\t") for line in run("calls")[1].splitlines()) for _ in range(2)]
    calls = {name: min(float(each[name]) for each in runs) for name in runs[0]}
    hello = statistics.median(run()[0] for _ in range(15 if devices == "cpu" else 3))
    return {"hello world, ms": 1000 * hello} | {f"{k}, µs": v for k, v in calls.items()}


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        ours = build([sys.executable, "-m", "anyhip", "nvcc"], Path(folder, "ours"))
        columns = {"anyhip, CPU": measure(ours, "cpu")}
        if gpu_count():
            columns["anyhip, GPU"] = measure(ours, "cuda:0")
            if os.path.exists(NVCC):
                theirs = build([NVCC, "-arch=native"], Path(folder, "theirs"))
                columns["nvcc, GPU"] = measure(theirs, "cuda:0")
    print(f"{'':32}" + "".join(f"{name:>14}" for name in columns))
    for row in columns["anyhip, CPU"]:
        print(f"{row:32}" + "".join(f"{column[row]:14.3f}" for column in columns.values()))


if __name__ == "__main__":
    main()
