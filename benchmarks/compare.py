"""anyhip beside the driver, cuda.core, CuPy and PyTorch on an NVIDIA GPU, in one run.

    python benchmarks/compare.py [CHART.svg]

Needs CuPy, PyTorch, a C compiler and the CUDA headers.
"""

import sys
from pathlib import Path

import gpu_copies
import gpu_launch
import interop

import anyhip as hip

CHARTED = "A launch with", "A launch of", "Uploading 256", "Downloading 256"
ROW, LABELS, BARS = 20, 220, 380  # In pixels.


def chart(results: dict[str, dict[str, float]]) -> str:
    """Bars for the main comparisons, each group to its own scale."""
    shapes, y = [f'<text x="10" y="{ROW}">{hip.Device().name}. Shorter is better.</text>'], ROW
    for title, medians in results.items():
        if not title.startswith(CHARTED):
            continue
        y += 2 * ROW
        shapes.append(f'<text x="10" y="{y}" font-weight="bold">{title}</text>')
        for name, micros in medians.items():
            y += ROW
            width = BARS * micros / max(medians.values())
            fill = "#0b7285" if name.startswith("anyhip") else "#adb5bd"
            time = f"{micros:.2f} µs" if micros < 1000 else f"{micros / 1000:.1f} ms"
            shapes += [
                f'<text x="{LABELS - 8}" y="{y}" text-anchor="end">{name}</text>',
                f'<rect x="{LABELS}" y="{y - 12}" width="{width:.0f}" height="15" fill="{fill}"/>',
                f'<text x="{LABELS + width + 6:.0f}" y="{y}">{time}</text>',
            ]
    return "\n".join(
        [
            f'<svg xmlns="http://www.w3.org/2000/svg" width="{LABELS + BARS + 80}" '
            f'height="{y + ROW}" font-family="sans-serif" font-size="13">',
            '<rect width="100%" height="100%" fill="white"/>',
            *shapes,
            "</svg>\n",
        ]
    )


if __name__ == "__main__":
    gpu_launch.main()
    gpu_copies.main()
    interop.launches()
    for path in sys.argv[1:]:
        Path(path).write_text(chart(gpu_launch.RESULTS), "utf-8")
    print()
    interop.workload()
