"""Makes every C call with a seeded mix of live, stale and odd arguments, built from the table.

`odd_calls.py IMAGE SEED ROUNDS [FIRST CALL]` prints each call's name before it makes it, and exits
with 1 if any met an error that it has no code for. Pointers lead only to memory that exists.
"""

import ctypes
import mmap
import random
import struct
import sys
from ctypes import byref, c_size_t, c_void_p
from pathlib import Path

import anyhip
from anyhip.base.errors import Status
from anyhip.capi import abi, library
from anyhip.capi.generator import layouts, table

TABLE = table.read(Path(anyhip.__file__).parent)
C = ctypes.CDLL(library.path())
NOTHING = ctypes.cast(ctypes.CDLL(None).getpid, c_void_p).value
# These would rightly wait for ever, or take the memory that is being used here.
WAITS = ("hipStreamWaitValue", "hipStreamBatchMemOp")
LEFT_OUT = (*WAITS, "hipHostRegister", "hipExtHostRegister", "anyhip", "__")
SMALL = [0, 0, 1, 1, 1, 2, 3, 4, 8, 16, 64]
ROOM = 1 << 16  # Behind each pointer, which is more than any small count reaches.


def made(name, *arguments):
    """What a call stores through its first argument, or null."""
    result = c_void_p()
    getattr(C, name)(byref(result), *[c_size_t(a) if type(a) is int else a for a in arguments])
    return result.value or 0


class Arguments:
    def __init__(self, image, seed):
        self.image, self.random = image, random.Random(seed)
        self.memory = mmap.mmap(-1, 64 << 20)
        self.base = ctypes.addressof(ctypes.c_char.from_buffer(self.memory))
        self.function = made("hipModuleGetFunction", self.live("modules"), b"nothing")
        self.renew()

    def renew(self):
        """Start a call with objects that belong together."""
        self.used, self.undo = 0, []
        self.graph = self.live("graphs")
        self.data = self.own("hipFree", made("hipMalloc", ROOM))
        self.nodes = self.executable = None

    def clean(self):
        for name, handle in reversed(self.undo):
            getattr(C, name)(c_void_p(handle))

    def own(self, destructor, handle):
        getattr(self, "undo", []).append((destructor, handle))
        return handle

    def place(self, data=b""):
        self.used += ROOM
        self.memory[self.used : self.used + ROOM] = bytes(data).ljust(ROOM, b"\0")
        return self.base + self.used

    def fill_graph(self):
        if self.nodes is None:
            start, data = (self.graph, 0, 0), self.data
            shape = {"gridDim": (1, 1, 1), "blockDim": (1, 1, 1)}
            kernel = abi.hipKernelNodeParams(func=self.function, **shape)
            fill = abi.hipMemsetParams(dst=data, elementSize=1, width=8, height=1)
            call = abi.hipHostNodeParams(fn=NOTHING)
            self.nodes = [
                made("hipGraphAddKernelNode", *start, self.place(kernel.memory)),
                made("hipGraphAddMemsetNode", *start, self.place(fill.memory)),
                made("hipGraphAddHostNode", *start, self.place(call.memory)),
                made("hipGraphAddMemcpyNode1D", *start, data, data + 64, 8, 4),
                made("hipGraphAddChildGraphNode", *start, self.live("graphs")),
                made("hipGraphAddEventRecordNode", *start, self.live("events")),
                made("hipGraphAddEventWaitNode", *start, self.live("events")),
                made("hipGraphAddEmptyNode", *start),
            ]
            assert all(self.nodes), self.nodes
            executable = made("hipGraphInstantiateWithFlags", self.graph, 0)
            self.executable = self.own("hipGraphExecDestroy", executable)

    def live(self, registry):
        if registry in ("nodes", "execs"):
            self.fill_graph()
            return self.executable if registry == "execs" else self.random.choice(self.nodes)
        if registry in ("devices", "functions"):
            return self.function if registry == "functions" else self.random.randrange(2)
        destructor, *call = self.recipe(registry)
        handle = self.own(destructor, made(*call))
        if registry == "streams" and self.random.random() < 0.3:
            C.hipStreamBeginCapture(c_void_p(handle), abi.hipStreamCaptureModeRelaxed)
        return handle

    def recipe(self, registry):
        if registry in ("pools", "chunks"):
            kind = abi.hipMemPoolProps if registry == "pools" else abi.hipMemAllocationProp
            props = kind()
            setattr(props, "allocType" if registry == "pools" else "type", 1)
            props.location.type = abi.hipMemLocationTypeDevice
            if registry == "pools":
                return "hipMemPoolDestroy", "hipMemPoolCreate", bytes(props.memory)
            return "hipMemRelease", "hipMemCreate", 2 << 20, bytes(props.memory), 0
        texels, extent = struct.pack("5i", 8, 0, 0, 0, 1), struct.pack("3Q4I", 8, 8, 0, 1, 1, 0, 0)
        return {
            "contexts": ("hipCtxDestroy", "hipCtxCreate", 0, 0),
            "streams": ("hipStreamDestroy", "hipStreamCreateWithFlags", self.random.randrange(2)),
            "events": ("hipEventDestroy", "hipEventCreate"),
            "modules": ("hipModuleUnload", "hipModuleLoadData", self.image),
            "graphs": ("hipGraphDestroy", "hipGraphCreate", 0),
            "arrays": ("hipFreeArray", "hipMallocArray", texels, 8, 8, 0),
            "mipmaps": ("hipMipmappedArrayDestroy", "hipMipmappedArrayCreate", extent, 2),
            "user_objects": ("hipGetLastError", "hipUserObjectCreate", 0, NOTHING, 1, 1),
            "programs": ("hipGetLastError", "hiprtcCreateProgram", b"", b"a.hip", 0, 0, 0),
            "links": ("hipGetLastError", "hipGetLastError"),
            "driver_links": ("hipLinkDestroy", "hipGetLastError"),
        }[registry]

    def handle(self, registry):
        chance = self.random.random()
        if chance < 0.08:
            return self.random.choice([0, 1, 2, 4096, self.function])
        if registry == "graphs" and chance < 0.8:
            return self.graph
        count = len(self.undo)
        handle = self.live(registry)
        if chance > 0.92 and len(self.undo) > count:
            destructor, last = self.undo.pop()
            getattr(C, destructor)(c_void_p(last))
        return handle

    def pointer(self, target, name):
        if self.random.random() < 0.1:
            return 0
        if "struct " in target:
            return 4096
        if target == "char":
            return self.place(self.random.choice([b"", b"nothing", b"variable", b"\xff\xfe"]))
        if target == "void":
            if "func" in name.lower() or name == "f":
                return self.function
            return self.random.choice([self.data, self.data, self.data + 3, self.place()])
        return self.place(b"".join(self.value(target, name) for _ in range(2)))

    def value(self, kind, name):
        """The bytes of one value."""
        if isinstance(kind, str):
            kind = kind.removeprefix("const ").removesuffix(" const")
            entry = TABLE.types.get(kind)
            if isinstance(entry, table.Typedef) and not entry.registry:
                return self.value(entry.type, name)
        else:
            entry = kind
        code = "Q" if isinstance(kind, str) and "struct " in kind else layouts.resolve(TABLE, kind)
        if isinstance(code, table.Record):
            size, _, places = layouts.layout(TABLE, code)
            data = bytearray(size)
            for field, offset, _ in places:
                is_taken = code.keyword == "union" and any(data)
                if not (field.count or is_taken or "reserved" in field.name.lower()):
                    item = self.value(field.type, field.name)
                    data[offset : offset + len(item)] = item
            return bytes(data)
        if isinstance(entry, table.Typedef):
            number = self.handle(entry.registry)
        elif isinstance(entry, table.Callback):
            number = self.random.choice([0, NOTHING, NOTHING])
        elif kind.endswith("*"):
            number = self.pointer(kind[:-1].removesuffix(" const"), name)
        elif isinstance(entry, table.Enum):
            number = self.random.choice([-1, 99999, *[int(m.value) for m in entry.members] * 2])
        else:
            number = self.random.choice([*SMALL, *[-1] * (code in "iQq"), 1 << 63])
        size = layouts.SIZES[code]
        return (number % (1 << 8 * size)).to_bytes(size, "little")

    def argument(self, parameter):
        if "out" in parameter.marks:
            return c_size_t(self.place())
        data = self.value(parameter.type, parameter.name)
        if len(data) <= 8:
            return c_size_t(int.from_bytes(data, "little"))
        words = [(f"word{index}", ctypes.c_uint32) for index in range(len(data) // 4)]
        return type("Value", (ctypes.Structure,), {"_fields_": words}).from_buffer_copy(data)


def main(image, seed, rounds, first=""):
    arguments, unexplained = Arguments(Path(image).read_bytes(), int(seed)), set()
    calls = [call for call in TABLE.calls.values() if call.api == "hip"]
    for call in sorted(calls, key=lambda call: call.name):
        if call.name < first or call.name.startswith(LEFT_OUT) or call.native:
            continue
        print(call.name, flush=True)
        for _ in range(1 if call.name == "hiprtcCompileProgram" else int(rounds)):
            arguments.renew()
            result = getattr(C, call.name)(*[arguments.argument(p) for p in call.parameters])
            if result == Status.hipErrorUnknown and call.result == "hipError_t":
                unexplained.add(call.name)
            arguments.clean()
            C.hipSetDevice(0)
            if C.hipDeviceSynchronize():
                C.hipDeviceReset()
    sys.exit(", ".join(sorted(unexplained)) or None)


if __name__ == "__main__":
    main(*sys.argv[1:])
