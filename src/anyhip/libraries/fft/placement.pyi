from collections.abc import Callable

from anyhip.libraries.element_types import Array

def call_into(target: Array, function: Callable[..., Array], *arguments: object) -> Array:
    """Call it. Its first new array of `target`'s size lies in `target`, which is dense."""
