"""Kernels that are awkward for the CPU, beside plain loops, and the first launch of long ones.

    python benchmarks/cpu_patterns.py [patterns] [lowering]

Everything runs on one core, and times are CPU time. A kernel's includes its launch and the wait.
"""

import os
import random
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

os.environ["ANYHIP_DEVICES"] = "cpu"

import anyhip as hip

# The statement on every few lines of a long kernel. The others multiply and add.
STATEMENTS = {
    "arithmetic": (1, "{a} += {b} * {c} + {line}.f;"),
    "loads": (1, "{a} += p[i + {line}] * {b};"),
    "stores in branches": (4, "if ({a} > {line}) p[i + {line}] = {b}; else {c} += {a};"),
    "loops": (10, "for (int k = 0; k < i % ({line} + 2); ++k) {a} += p[k + i];"),
    "shuffles": (8, "{a} += __shfl_xor({b}, {line} % 31 + 1);"),
    "swaps of float4 in shared memory": (
        10,
        "{{ float4 v = s[i + n]; s[i + n] = s[i + {line} % 3 * n]; s[i] = v; }} __syncthreads();",
    ),
}


def patterns():
    source = Path(__file__).with_name("kernels") / "patterns.hip"
    anyhip = [sys.executable, "-m", "anyhip"]
    with tempfile.TemporaryDirectory() as folder:
        program = f"{folder}/patterns"
        flags = ["-O3", "-march=native", "-std=c++17"]
        subprocess.run([*anyhip, "hipcc", *flags, source, "-o", program], check=True)
        output = subprocess.check_output([*anyhip, "run", program], text=True)
    print(f"{'nanoseconds for each item':60}{'kernel':>9}{'loop':>9}{'ratio':>8}")
    for name, kernel, loop in (line.split("\t") for line in output.splitlines()):
        print(f"{name:60}{float(kernel):9.2f}{float(loop):9.2f}{float(kernel) / float(loop):8.1f}")


def long_kernel(name, every, statement, lines):
    chance, names = random.Random(0), [f"v{number}" for number in range(12)]
    body = [
        ("{a} += {b} * {c};" if line % every else statement).format(
            line=line, **dict(zip("abc", chance.choices(names, k=3), strict=True))
        )
        for line in range(lines)
    ]
    starts = ", ".join(f"{each} = p[i + {number} * n]" for number, each in enumerate(names))
    end = f"p[i] = {' + '.join(names)}" + " + s[i].y" * ("s[" in statement)
    head = f"__shared__ float4 s[1024]; int i = threadIdx.x; if (i >= n) return; float {starts};"
    return "\n".join([f"__global__ void {name}(float *p, int n) {{", head, *body, end, "; }"])


def cpu_seconds():
    return time.process_time() + sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])


def first_launch_seconds(every, statement, lines):
    name = f"k{time.time_ns()}"  # So that it is in no cache.
    kernel = hip.compile(long_kernel(name, every, statement, lines)).kernel(name)
    data, start = hip.zeros(1 << 16, "f4"), cpu_seconds()
    kernel[1, 256](data, 200)
    hip.synchronize()
    return cpu_seconds() - start


def lowering():
    sizes = (500, 1500, 5000)
    first_launch_seconds(1, "", 1)
    print(f"{'seconds to the first launch, by lines':40}" + "".join(f"{n:8}" for n in sizes))
    for name, kind in STATEMENTS.items():
        print(f"{name:40}" + "".join(f"{first_launch_seconds(*kind, n):8.2f}" for n in sizes))


if __name__ == "__main__":
    os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
    for part in sys.argv[1:] or ["patterns", "lowering"]:
        {"patterns": patterns, "lowering": lowering}[part]()
