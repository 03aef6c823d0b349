"""Textures and surfaces in C++ programs, against what NVIDIA's own tools and GPU give."""

import lzma
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from textures import cases

HERE = Path(__file__).parent


def build(folder, driver, name):
    command = [sys.executable, "-m", "anyhip", driver, HERE / name, "-o", folder / "program"]
    subprocess.run([*command, "-std=c++17"], check=True)
    return folder / "program"


@pytest.fixture(scope="module")
def programs(tmp_path_factory):
    sources = {"sample.cu": "nvcc", "surfaces.cu": "nvcc", "calls.hip": "hipcc"}
    return {
        name: build(tmp_path_factory.mktemp("textures"), driver, name)
        for name, driver in sources.items()
    }


def test_sampling_gives_the_recorded_answers(programs, devices_variable, tmp_path):
    every, environment = cases.all_cases(), os.environ | {"ANYHIP_DEVICES": devices_variable}
    output = cases.run(programs["sample.cu"], every, tmp_path, env=environment)
    recorded = cases.unpack(every, lzma.decompress(cases.RECORDED.read_bytes()))
    wrong = []
    for case, (status, got), (wanted_status, wanted) in zip(
        every, cases.unpack(every, output), recorded, strict=True
    ):
        agrees = got == wanted
        if devices_variable == "cpu" and (case.filter or case.level_filter or case.tolerance):
            is_float = case.levels[0].dtype == "f4"
            tolerance = case.tolerance or 3e-7 * is_float
            agrees = np.isclose(got.view("f4"), wanted.view("f4"), 0, tolerance, equal_nan=True)
        if status != wanted_status or not agrees.all():
            worst = np.nanmax(abs(got.view("f4") - wanted.view("f4")))
            wrong.append(f"{case.name}: status {status} for {wanted_status}, off by {worst}")
    assert not wrong, "\n".join(wrong)


def test_surfaces_of_every_shape_size_and_boundary_mode(programs, run):
    assert run(programs["surfaces.cu"]).stdout == "right\n"


@pytest.mark.parametrize(
    "case", ["descriptions", "references", "array_copies", "lifetimes", "mipmaps_in_texels"]
)
def test_calls(programs, run, devices_variable, case):
    devices = f"{devices_variable}@200MiB,{devices_variable}@200MiB"
    assert run(programs["calls.hip"], case, ANYHIP_DEVICES=devices).stdout == "right\n"
