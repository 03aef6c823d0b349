"""`fuzz.py PARSER [ROUNDS]` feeds a parser seeded mutations of good input, under caps.

Each input must be read or refused with one of our errors. It prints how many were which.
"""

import random
import re
import resource
import signal
import struct
import sys
import zlib

from anyhip.base.errors import Error
from anyhip.base.settings import Settings
from anyhip.capi.bridge import raw
from anyhip.capi.convert import images
from anyhip.compiler import bundle, toolchain
from anyhip.compiler.frontend.compiling import compile_source
from anyhip.compiler.ir.parser import parse
from anyhip.ipc import handles
from anyhip.runtime.discovery import parse_devices, parse_visible

MEMORY, SECONDS = 512 << 20, 2  # Beyond what is in use at the start, and of CPU for each input.
SOURCE = """
struct Pair { float x[2]; int* next; };
__constant__ Pair table[2] = {{{1, 2}}, {{3, 4}}};
__global__ void k(Pair pair, int* out, int n) {
    __shared__ int tile[32];
    for (int i = 0; i < n; ++i) tile[i] = table[i].x[n & 1] * pair.x[0];
    __syncthreads();
    switch (n) { case 1: atomicCAS(out, 1, 2); case 7: printf("%d", n); break; case 9: return; }
    asm volatile("membar.gl;");
    *out += tile[threadIdx.x];
}"""
EXTREMES = [b"\0", b"\xff" * 8, b"\xff\xff\xff\x7f", b"-1", b"1e999", b"nan", b"9" * 5000, b"null"]
EXTREMES += [b"[" * 50, b"{}", b'"', b",", b"\n", "²٣".encode()]

dice = random.Random(0)


def mutated(data):
    """With a few of its words or bytes dropped, replaced, repeated or cut off."""
    parts = re.findall(rb"\w+|.", data, re.S) if dice.random() < 0.7 else re.findall(b"(?s).", data)
    for _ in range(dice.choice([1, 1, 2, 5])):
        at = dice.randrange(len(parts) + 1)
        new = dice.choice(
            [b"", dice.choice(EXTREMES), dice.choice(parts or [b""]), dice.randbytes(1)]
        )
        parts[at : at + dice.choice([0, 1, 1, 1, 1, 1, 3, 50, len(parts)])] = [new]
    return b"".join(parts)


def bundles():
    good = compile_source(SOURCE)._replace(bitcode=b"code").to_bytes()
    start = good.index(b'{"passes"')

    def attempt():
        if dice.random() < 0.5:
            data = mutated(good[:start]) + good[start:]
            return images.read(raw.address_of(data))
        index = mutated(good[start:-4])  # With a checksum that fits, so that the index is read.
        entry = struct.pack("<II", bundle.VERSION, zlib.crc32(index)) + index
        head = bundle.MAGIC + struct.pack("<4Q", 1, len(bundle.MAGIC) + 44, len(entry), 12)
        return images.parse(head + b"anyhip-index" + entry)

    return attempt


def ipc_handles():
    good = handles.Handle(bytes(range(12)), 1, 2, 3, b"token" * 3 + b"!").pack(
        handles.Subject.MEMORY
    )

    def attempt():
        data = mutated(good)
        if dice.random() < 0.5:
            data = data[:56] + handles._check(data[:56])
        assert handles.Handle.unpack(data, handles.Subject.MEMORY).pack(1) == data

    return attempt


def settings():
    names = list(Settings({}).values)
    samples = [b"1", b"0x10", b"api+mem", b"cuda:0,cpu@1.5GiB", b"1,0", b"a<b, c>,d"]

    def attempt():
        text = mutated(dice.choice(samples)).decode(errors="surrogateescape")
        assert set(parse_visible(text, 2)) <= {0, 1}
        return dice.choice([parse_devices, lambda text: Settings({dice.choice(names): text})])(text)

    return attempt


def ir():
    text = toolchain.convert(compile_source(SOURCE).bitcode, "-S")
    code, _, metadata = text.partition(b"\n!")

    def attempt():
        module = parse((mutated(code) + b"\n!" + metadata).decode(errors="replace"))
        return [function.blocks for function in module.functions]

    return attempt


def main(parser, rounds="2000"):
    attempt, refused = globals()[parser](), 0
    with open("/proc/self/statm") as file:
        limit = int(file.read().split()[0]) * resource.getpagesize() + MEMORY
    resource.setrlimit(resource.RLIMIT_AS, (limit, limit))
    for _ in range(int(rounds)):
        signal.setitimer(signal.ITIMER_PROF, SECONDS)  # It ends the process.
        try:
            attempt()
        except Error:
            refused += 1
    print(int(rounds) - refused, refused)


if __name__ == "__main__":
    main(*sys.argv[1:])
