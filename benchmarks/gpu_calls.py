"""What a C++ program pays for each common call on an NVIDIA GPU, beside nvcc's build of it.

Targets, over nvcc's: 1.3 times or 0.3 µs more for a call, 1.1 times for kernels on managed memory,
1.5 times for allocating 8 GiB, and twice for launches from several threads.
"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

SOURCE = Path(__file__).with_suffix(".cu")
NVCC = os.environ.get("NVCC", "/usr/local/cuda/bin/nvcc")


def measure(compiler: list[str], program: Path) -> dict[str, float]:
    subprocess.run([*compiler, "-O2", "-std=c++17", SOURCE, "-o", program], check=True)
    environment = os.environ | {"ANYHIP_DEVICES": "cuda:0"}
    lines = subprocess.check_output([program], env=environment, text=True).splitlines()
    return {name: float(time) for name, time in (line.split("\t") for line in lines)}


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        theirs = measure([NVCC, "-arch=native"], Path(folder, "theirs"))
        ours = measure([sys.executable, "-m", "anyhip", "nvcc"], Path(folder, "ours"))
    print(f"{'µs':44}{'nvcc':>12}{'anyhip':>12}{'ratio':>8}")
    for name, time in theirs.items():
        print(f"{name:44}{time:12.3f}{ours[name]:12.3f}{ours[name] / time:8.2f}")


if __name__ == "__main__":
    main()
