"""The pytest plugin: a `device` fixture, and `--anyhip-check`. Importing it starts nothing."""

from __future__ import annotations

import os
import tempfile
from collections.abc import Generator, Iterator
from typing import TYPE_CHECKING

import pytest

if TYPE_CHECKING:
    from anyhip.api.devices import Device

_OPTION = "--anyhip-check"


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.getgroup("anyhip").addoption(
        _OPTION,
        action="store_true",
        help="run kernels on the CPU under anyhip's checker, and fail each test that races",
    )


@pytest.hookimpl(tryfirst=True)
def pytest_load_initial_conftests(early_config: pytest.Config) -> None:
    """This is before any `conftest.py`, which may start the runtime."""
    if early_config.known_args_namespace.anyhip_check:
        early_config.pluginmanager.register(_Checking(early_config), "anyhip-check")


@pytest.hookimpl(tryfirst=True)
def pytest_configure(config: pytest.Config) -> None:
    if config.getoption(_OPTION) and not config.pluginmanager.has_plugin("anyhip-check"):
        config.pluginmanager.register(_Checking(config), "anyhip-check")


def pytest_generate_tests(metafunc: pytest.Metafunc) -> None:
    if "anyhip_device" in metafunc.fixturenames:
        from anyhip.api.devices import all_devices

        devices = all_devices()
        names = [f"{each.properties.kind}{each.ordinal}" for each in devices]
        metafunc.parametrize("anyhip_device", devices, indirect=True, ids=names)


@pytest.fixture
def anyhip_device(request: pytest.FixtureRequest) -> Iterator[Device]:
    """Each anyhip device in turn. It is current during the test, and idle after it."""
    with request.param as device:
        yield device
        device.synchronize()


@pytest.fixture
def device(anyhip_device: Device) -> Device:
    """`anyhip_device`, for projects that have no fixture of this name."""
    return anyhip_device


class _Checking:
    """Child processes inherit the variable, so their findings count too."""

    def __init__(self, config: pytest.Config) -> None:
        self._log = tempfile.NamedTemporaryFile(prefix="anyhip-check-")  # noqa: SIM115
        patch = pytest.MonkeyPatch()
        patch.setenv("ANYHIP_CHECK", self._log.name)
        config.add_cleanup(patch.undo)
        config.add_cleanup(self._log.close)

    def pytest_sessionstart(self) -> None:
        from anyhip.base.settings import settings

        if settings().check != os.environ["ANYHIP_CHECK"]:
            raise pytest.UsageError(f"{_OPTION} came too late: anyhip had been started already")

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_makereport(self) -> Generator[None, pytest.TestReport, pytest.TestReport]:
        result = yield
        if text := self._findings():
            if result.failed:
                result.sections.append(("anyhip check", text))
            else:
                result.outcome, result.longrepr = "failed", text
                vars(result).pop("wasxfail", None)
        return result

    def _findings(self) -> str:
        from anyhip.check import report
        from anyhip.runtime.observers import OBSERVERS

        for observer in OBSERVERS:
            observer.checkpoint()
        errors = report.errors(report.read(self._log.readlines()))
        return report.to_text(errors) if errors else ""
