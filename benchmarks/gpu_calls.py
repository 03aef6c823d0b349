"""What a C++ program pays for each common call on an NVIDIA GPU, beside nvcc's build of it.

Targets, over nvcc's: 1.3 times or 0.3 µs more for a call, 1.1 times for kernels on managed memory,
1.5 times for allocating 8 GiB, and twice for launches from several threads.
"""

import os
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

SOURCE = Path(__file__).with_suffix(".cu")
NVCC = os.environ.get("NVCC", "/usr/local/cuda/bin/nvcc")


def build(compiler: list[str], program: Path) -> Path:
    subprocess.run([*compiler, "-O2", "-std=c++17", SOURCE, "-o", program], check=True)
    return program


def measure(program: Path, direct: str) -> dict[str, float]:
    environment = os.environ | {"ANYHIP_DEVICES": "cuda:0", "AMD_DIRECT_DISPATCH": direct}
    lines = subprocess.check_output([program], env=environment, text=True).splitlines()
    return {name: float(time) for name, time in (line.split("\t") for line in lines)}


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        theirs = build([NVCC, "-arch=native"], Path(folder, "theirs"))
        ours = build([sys.executable, "-m", "anyhip", "nvcc"], Path(folder, "ours"))
        runs = [(measure(theirs, ""), measure(ours, "1"), measure(ours, "")) for _ in range(3)]
    print(f"{'µs':44}{'nvcc':>12}{'anyhip':>12}{'ratio':>8}{'direct':>12}")
    for name in runs[0][0]:
        nvcc, direct, default = (statistics.median(run[k][name] for run in runs) for k in range(3))
        print(f"{name:44}{nvcc:12.3f}{default:12.3f}{default / nvcc:8.2f}{direct:12.3f}")


if __name__ == "__main__":
    main()
