import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
from support import run_python

HERE = Path(__file__).parent
ROOT = HERE.parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def run_script(name, *arguments, **variables):
    result = subprocess.run(
        [sys.executable, HERE / name, *arguments],
        env={**os.environ, **variables},
        capture_output=True,
        text=True,
    )
    assert (result.returncode, result.stderr) == (0, ""), result.stdout + result.stderr
    return result.stdout


@pytest.mark.parametrize("queues", ["0", "2"])
def test_mixed_calls_from_eight_threads(devices_variable, queues):  # LOCK-1 to LOCK-5
    devices = f"{devices_variable},{devices_variable},cpu"
    output = run_script("stress.py", "40000", ANYHIP_DEVICES=devices, HIP_MAX_QUEUES=queues)
    assert "40000 calls" in output


def test_a_failure_at_any_operation_of_the_seam_rolls_back(devices_variable):
    devices = f"{devices_variable},{devices_variable}"
    assert "'submit'" in run_script("injection.py", ANYHIP_DEVICES=devices)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_manuals_examples_run_and_its_links_lead_somewhere(page, tmp_path):
    """A page's Python examples run one after another, as a reader would type them."""
    text = page.read_text()
    prose = re.sub(r"```.*?```|`.*?`", "", text, flags=re.S)
    for link in re.findall(r"\]\((?!http)([^)#]+)", prose):
        assert (page.parent / link).exists(), link
    examples = re.findall(r"^```python\n(.*?)^```", text, re.M | re.S)
    if examples:
        script = tmp_path / "page.py"
        script.write_text("\n".join(examples))
        run_python(f"import runpy; runpy.run_path({str(script)!r}, run_name='__main__')")
