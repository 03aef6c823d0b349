"""CUDA's own calls and answers."""

import re
from pathlib import Path

import pytest


def sections(program):
    text = (Path(__file__).parent / "programs" / program).read_text()
    return pytest.mark.parametrize("section", re.findall(r"(?m)^SECTION\((\w+)\)", text))


@sections("cuda_answers.cu")
def test_answers_are_those_recorded_from_nvidia(section, built, run):
    run(built("cuda_answers.cu"), section)


@sections("cuda_calls.cu")
def test_calls(section, built, run):
    assert not run(built("cuda_calls.cu"), section).stderr


@sections("cuda_conditions.cu")
def test_conditional_nodes(section, built, run):
    assert not run(built("cuda_conditions.cu"), section).stderr
