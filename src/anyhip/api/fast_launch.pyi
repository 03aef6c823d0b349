from typing import Any, final

from anyhip.api.kernel_arguments import Packer
from anyhip.base.commands import Shape
from anyhip.runtime.kernel import Kernel

@final
class FastLaunch:
    def __init__(self, kernel: Kernel, packer: Packer) -> None: ...

class Call:
    """A launcher's fields."""

    _fast_launch: FastLaunch | None
    _shape: Shape
    _kernel: Any
    _stream: object

    def _launch(self, arguments: tuple[Any, ...]) -> None:
        """What a call does where the short cut does not apply."""

def take_calls(example: Call) -> None:
    """Have calls of its class try the short cut, with no tuple made for their arguments."""
