"""Every Python that has this folder on its path runs this file as it starts."""

import os
import sys
from importlib.machinery import PathFinder
from importlib.util import find_spec, module_from_spec


def _start() -> None:
    if find_spec("anyhip") is not None:  # Other Pythons may share the shell.
        from anyhip.clients import activation

        activation.activate()
    # This file hides the installation's own, so run that too.
    here = os.path.dirname(os.path.abspath(__file__))
    rest = sys.path[[os.path.abspath(each) for each in sys.path].index(here) + 1 :]
    hidden = PathFinder.find_spec(__name__, rest)
    if hidden is not None and hidden.loader is not None:
        module = sys.modules[__name__] = module_from_spec(hidden)
        hidden.loader.exec_module(module)


_start()
