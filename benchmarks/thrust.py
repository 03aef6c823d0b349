"""Thrust on the CPU device, in CPU time.

Targets: `thrust::sort` of a million integers within twice `std::sort`, and the first run of a
built program with nine algorithms within 5 s, with an empty cache.
"""

import os
import resource
import subprocess
import sys
import tempfile
from pathlib import Path


def cpu_seconds(*command, **variables):
    before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    subprocess.run(command, env=os.environ | variables, check=True)
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before


def main():
    with tempfile.TemporaryDirectory() as folder:
        program, source = Path(folder, "thrust"), Path(__file__).with_suffix(".cu")
        os.environ.update(ANYHIP_DEVICES="cpu", ANYHIP_CACHE=str(Path(folder, "cache")))
        nvcc = [sys.executable, "-m", "anyhip", "nvcc", "-O2", "--extended-lambda"]
        print(f"build {cpu_seconds(*nvcc, source, '-o', program):.1f} s")
        print(f"first run {cpu_seconds(program):.1f} s, second {cpu_seconds(program):.2f} s")
        ours, standard = map(float, subprocess.check_output([program, "sort"]).split())
        print(
            f"thrust::sort {ours:.0f} ms, std::sort {standard:.0f} ms: {ours / standard:.1f} times"
        )


if __name__ == "__main__":
    main()
