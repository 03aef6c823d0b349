from typing import final

RUN: int  # A host function that takes a `FortranCall`'s address.

def routine_address(capsule: object) -> int:
    """The function in a capsule of `scipy.linalg.cython_blas` or `cython_lapack`."""

@final
class FortranCall:
    """`count` calls of a routine.

    Numbers and bytes are passed by reference. A pair is an address, and its step from call to call.
    """

    def __init__(
        self, routine: int, arguments: list[int | bytes | tuple[int, int]], count: int
    ) -> None: ...
    @property
    def address(self) -> int: ...
    def run(self) -> None: ...
