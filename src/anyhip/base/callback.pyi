from collections.abc import Callable

def as_host_function(function: Callable[[], object]) -> tuple[int, int]:
    """The address of a `void (void*)` and its argument. The caller keeps `function` alive."""
