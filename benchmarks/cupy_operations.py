"""CuPy on the CPU beside NumPy, in CPU time on 4 Mi elements. Run it with `anyhip run`.

Targets: an add within 1.5 times NumPy's time, and a sum and an argmax within 2 times.
"""

import os
import statistics
import time

import numpy as np

os.environ["ANYHIP_DEVICES"] = "cpu"

import cupy

OPERATIONS = {
    "add": lambda xp, x, out: xp.add(x, x, out=out),
    "sum": lambda xp, x, out: x.sum(),
    "argmax": lambda xp, x, out: x.argmax(),
}


def milliseconds(operation, xp, x, out) -> float:
    start = time.process_time()
    operation(xp, x, out)
    cupy.cuda.Device().synchronize()
    return (time.process_time() - start) * 1e3


def main() -> None:
    values = np.random.default_rng(0).random(4 << 20, "f4")
    sides = [(xp, xp.array(values), xp.zeros(values.shape, "f4")) for xp in (np, cupy)]
    print(f"{'ms':8}{'NumPy':>8}{'CuPy':>8}{'ratio':>8}")
    for name, operation in OPERATIONS.items():
        rounds = [[milliseconds(operation, *side) for side in sides] for _ in range(21)]
        theirs, ours = map(statistics.median, zip(*rounds, strict=True))
        print(f"{name:8}{theirs:8.2f}{ours:8.2f}{ours / theirs:8.1f}")


if __name__ == "__main__":
    main()
