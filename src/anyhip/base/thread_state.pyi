from typing import Any

def own_state() -> Any:
    """The calling thread's object, or None."""

def set_own_state(state: object) -> None:
    """Give the calling thread its object, once. Its finalizer must call `forget_latest`."""

def forget_latest() -> None: ...
def thread_number() -> int:
    """A small number that no other thread of this process has had."""
