from anyhip.api.interop.libraries import Library

class FastReader:
    kind: type[Library]

    def address(self, value: object, element: str, gpu: int) -> int:
        """Where an array starts if it is contiguous, of that element and on that GPU, else 0."""

def fast_reader_for(value: object) -> FastReader | None: ...
