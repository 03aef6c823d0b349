from anyhip.runtime.kernel import Kernel

def pack(kernel: Kernel, pointers: int, extra: int) -> bytes:
    """The arguments as one struct, from `kernelParams` or from `extra`; the other is null."""
