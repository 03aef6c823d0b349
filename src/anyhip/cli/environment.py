"""`anyhip env`: the shell's commands that make builds find the root before any vendor's toolkit."""

import os
import shlex

from anyhip.backend.cuda import probe
from anyhip.capi import library
from anyhip.clients import activation
from anyhip.driver import root


def main(arguments: list[str]) -> None:
    folder = root.ensure()
    values = dict.fromkeys(("CUDA_HOME", "CUDA_PATH", "ROCM_PATH", "HIP_PATH"), str(folder))
    values |= {"CUDACXX": f"{folder}/bin/nvcc", "HIPCXX": f"{folder}/llvm/bin/clang++"}
    # These are needed only to outvote what the shell has already.
    others = {"CUDAToolkit_ROOT": str(folder), "CUDA_ROOT": str(folder), "HIP_PLATFORM": "amd"}
    values |= {name: value for name, value in others.items() if name in os.environ}
    firsts = {
        "PATH": f"{folder}/bin",
        "CMAKE_PREFIX_PATH": str(folder),
        # Not lib itself: CMake would leave out its -L, and the build would need this shell.
        "LIBRARY_PATH": f"{folder}/lib/stubs",
        "LD_LIBRARY_PATH": library.FOLDER,
        "LD_RUN_PATH": library.FOLDER,
    }
    values |= activation.variables()
    for name, first in firsts.items():
        rest = os.environ[name].split(":") if os.environ.get(name) else []
        values[name] = ":".join(dict.fromkeys([first, *rest]))
    if not probe.has_library():
        values["LD_LIBRARY_PATH"] += f":{library.DRIVER_FOLDER}"
    for name, value in values.items():
        print(f"export {name}={shlex.quote(value)}")
