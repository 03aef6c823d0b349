"""Other processes for tests, forked from one that has imported anyhip but not started it."""

import os
import signal
import socket
import subprocess
import sys
import threading
import time
import traceback
from collections import Counter
from multiprocessing import util
from multiprocessing.connection import Connection

import numpy as np

import anyhip as hip


class Nursery:
    def __init__(self):
        self._channel, theirs = socket.socketpair(socket.AF_UNIX, socket.SOCK_SEQPACKET)
        with theirs:
            self._process = subprocess.Popen([sys.executable, __file__], stdin=theirs)

    def fork(self, descriptor):
        socket.send_fds(self._channel, [b"0"], [descriptor])
        return int(self._channel.recv(16))

    def reap(self, pid):
        self._channel.send(b"%d" % pid)
        return int(self._channel.recv(16))

    def close(self):
        self._channel.close()
        self._process.wait()


class Peer:
    """Runs source text, with `hip`, `np`, `hold` and `channel` at hand. Names last across calls."""

    def __init__(self, nursery, **variables):
        ours, theirs = socket.socketpair()
        with theirs:
            self.pid = nursery.fork(theirs.fileno())
        self.channel = Connection(ours.detach())
        self._nursery = nursery
        self.status = None
        self("os.environ.update(variables)", variables=variables)

    def __call__(self, source, **names):
        """The value of the last line, if that is an expression. Exceptions are raised here."""
        self.start(source, **names)
        return self.result()

    def start(self, source, **names):
        self.channel.send((source, names))

    def result(self):
        failed, value = self.channel.recv()
        if failed:
            raise value
        return value

    def kill(self):
        if self.status is None:
            os.kill(self.pid, signal.SIGKILL)
            self.wait()

    def wait(self):
        self.status = self._nursery.reap(self.pid)
        return self.status


def hold(stream):
    """Hold back a stream's later work, until the result is called."""
    gate = threading.Event()
    stream.call(gate.wait)
    return gate.set


def eventually(condition):
    """Let this process tidy up until it holds."""
    deadline = time.monotonic() + 30
    while hip.synchronize() or not condition():
        assert time.monotonic() < deadline
        time.sleep(0.001)


def descriptors():
    """The sockets and shared files that this process has open."""
    found = []
    for entry in os.scandir("/proc/self/fd"):
        try:
            found.append(os.readlink(entry.path))
        except FileNotFoundError:
            continue
    return Counter(name for name in found if name.startswith(("socket:", "/memfd:anyhip")))


def _serve(channel):
    scope = {**globals(), "np": np, "channel": channel}
    while True:
        try:
            source, names = channel.recv()
            scope.update(names)
            del names
            *statements, last = source.split("; ")
            exec("; ".join(statements), scope)
            try:
                code = compile(last, "<peer>", "eval")
            except SyntaxError:
                code = compile(last, "<peer>", "exec")
            channel.send((False, eval(code, scope)))
        except EOFError:
            return
        except Exception as error:
            error.add_note(f"In the peer: {traceback.format_exc()}")
            channel.send((True, error))


def _nurse():
    channel = socket.socket(fileno=os.dup(0))
    while True:
        request, received, _, _ = socket.recv_fds(channel, 16, 1)
        if not request:
            return
        if not received:
            channel.send(b"%d" % os.waitstatus_to_exitcode(os.waitpid(int(request), 0)[1]))
        elif pid := os.fork():
            os.close(received[0])
            channel.send(b"%d" % pid)
        else:
            channel.close()
            util._run_after_forkers()
            return _serve(Connection(received[0]))


if __name__ == "__main__":
    import anyhip.api.pickling
    import anyhip.backend.cpu.device

    _nurse()
