"""How a handler fails with a bare code."""


class Failure(Exception):
    """The call returns `code`, after storing `outputs` as it would a handler's results."""

    def __init__(self, code: int, *outputs: object, reason: str = "") -> None:
        super().__init__(reason)
        self.code = code
        self.outputs = outputs
