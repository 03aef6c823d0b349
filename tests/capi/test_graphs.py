"""Graphs and stream capture from C++."""

import csv
import os
import re
from pathlib import Path

import pytest

HERE = Path(__file__).parent


@pytest.mark.parametrize(
    "case", re.findall(r"(?m)^CASE\((\w+)\)", (HERE / "programs/graphs.hip").read_text())
)
def test_rule(case, built, run, tmp_path):
    assert not run(built("graphs.hip"), case, cwd=tmp_path).stderr


@pytest.mark.parametrize("name", ["graph_updates_do_not_leak", "capture_survives_watchdog_query"])
def test_program(name, built, run, devices_variable):
    # Parallel tests change a GPU's free memory. A limit hides that, and leaks in the driver too.
    limit = "@1GiB" if "PYTEST_XDIST_WORKER" in os.environ else ""
    device = devices_variable + limit
    run(built(f"{name}.hip"), ANYHIP_DEVICES=f"{device},{device}")


def test_calls_during_a_capture_answer_as_on_cuda(built, run):  # CAP-4 to CAP-9
    """CAP-10. The table holds what CUDA 13 answered on an H200."""
    path = HERE / "capture_outcomes.tsv"
    with path.open() as file:
        _, *rows = csv.reader(file, delimiter="\t")
    expected = {tuple(row[:4]): row[4:] for row in rows}
    assert len(expected) == 684
    # CAP-5 refuses synchronous copies and memsets wherever unsafe calls are forbidden.
    for call in "hipMemcpy(HostToDevice)", "hipMemset":
        for mode, caller in [
            ("global", "capturing_thread"),
            ("global", "other_thread"),
            ("thread_local", "capturing_thread"),
        ]:
            expected["non_blocking", mode, caller, call] = expected["blocking", mode, caller, call]
    answers = run(built("capture_outcomes.hip"), path).stdout.splitlines()
    assert dict(zip(expected, map(str.split, answers), strict=True)) == expected
