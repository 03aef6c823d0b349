"""The two ways to get an exporter's descriptors (IPC-6). Neither leaves a file anywhere."""

from __future__ import annotations

import errno
import os
import socket
from array import array
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from struct import Struct

from anyhip.base.errors import Error, Status
from anyhip.base.settings import settings
from anyhip.ipc.bindings import BATCH
from anyhip.ipc.handles import VERSION, Handle, gone, stale

PATIENCE = 10  # Seconds after which a stopped exporter counts as gone.

_REQUEST = Struct("16sII")
_ANSWER = Struct("i")
_CREDENTIALS = Struct("iII")

Use = Callable[[int, int], object]


def name_of(owner: bytes) -> str:
    """What an exporter calls its ledger and its socket."""
    return f"anyhip-ipc-{VERSION}-{owner.hex()}"


@contextmanager
def system(what: str) -> Iterator[None]:
    """Turn an `OSError` into ours."""
    try:
        yield
    except OSError as error:
        raise Error(f"cannot {what}: {error}", Status.hipErrorOperatingSystem) from None


def _socket() -> socket.socket:
    return socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET)


def listen(owner: bytes) -> int:
    """A socket with an abstract name, which goes when its process does."""
    with _socket() as listener:
        listener.bind("\0" + name_of(owner))
        listener.listen(socket.SOMAXCONN)
        listener.setblocking(False)
        return listener.detach()


def fetch_ledger(handle: Handle) -> int:
    """A new descriptor of the exporter's ledger."""
    descriptor = _look_up(handle.process, handle.descriptor, name_of(handle.owner))
    if descriptor is None:
        with _connect(handle) as channel:
            (descriptor,) = _ask(channel, handle, 0, 1)
    return descriptor


def fetch_pieces(handle: Handle, numbers: Sequence[int], use: Use) -> None:
    """Call `use(index, descriptor)` for each piece of exported memory, lending the descriptor.

    `numbers` are the pieces' descriptors in the exporter, or -1 where it keeps none open.
    """
    index = 0
    while index < len(numbers):
        descriptor = _look_up(handle.process, numbers[index], "anyhip")
        if descriptor is None:
            break
        _lend([descriptor], index, use)
        index += 1
    else:
        return
    with _connect(handle) as channel:
        for first in range(index, len(numbers), BATCH):
            _lend(_ask(channel, handle, 1 + first, min(BATCH, len(numbers) - first)), first, use)


def _lend(descriptors: list[int], first: int, use: Use) -> None:
    try:
        for index, descriptor in enumerate(descriptors, first):
            use(index, descriptor)
    finally:
        _close(descriptors)


def _look_up(process: int, number: int, name: str) -> int | None:
    """Open a process's memory file of this name and of our user. None leaves it to the socket."""
    if number < 0 or not settings().ipc_by_id:
        return None
    try:
        # The number may mean anything by now, and opening some files has effects.
        path = os.open(f"/proc/{process}/fd/{number}", os.O_PATH)
        try:
            own = f"/proc/self/fd/{path}"
            named = os.readlink(own).removesuffix(" (deleted)") == f"/memfd:{name}"
            ours = named and os.fstat(path).st_uid == os.geteuid()
            return os.open(own, os.O_RDWR) if ours else None
        finally:
            os.close(path)
    except OSError:
        return None


@contextmanager
def _connect(handle: Handle) -> Iterator[socket.socket]:
    with system("get descriptors from the exporter"), _socket() as channel:
        channel.settimeout(PATIENCE)
        try:
            channel.connect("\0" + name_of(handle.owner))
            peer = channel.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, _CREDENTIALS.size)
            if _CREDENTIALS.unpack(peer)[1] != os.geteuid():
                raise gone(handle)
            yield channel
        except (ConnectionError, TimeoutError):
            raise gone(handle) from None


def _ask(channel: socket.socket, handle: Handle, first: int, count: int) -> list[int]:
    """Descriptors of what the token was issued for: the ledger's, and then each piece's."""
    channel.send(_REQUEST.pack(handle.token, first, count), socket.MSG_NOSIGNAL)
    received = array("i")
    room = socket.CMSG_SPACE(count * received.itemsize)
    answer, controls, _, _ = channel.recvmsg(_ANSWER.size, room, socket.MSG_CMSG_CLOEXEC)
    for _, _, data in controls:
        received.frombytes(data)
    if len(received) == count:
        return received.tolist()
    _close(received)
    if len(answer) != _ANSWER.size:
        raise gone(handle)
    (code,) = _ANSWER.unpack(answer)
    if code == errno.ESTALE:
        raise stale()
    side = "the exporter could not make" if code else "this process could not take"
    raise OSError(f"{side} {count} more descriptors. See ulimit -n")


def _close(descriptors: Sequence[int]) -> None:
    for descriptor in descriptors:
        os.close(descriptor)
