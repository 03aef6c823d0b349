"""Runs seeded random programs, and prints the pairs of operations that race by brute force.

Each operation is submitted from a source line of its own, which is how findings name it.
"""

import json
import random
import sys

import numpy as np

import anyhip as hip

SIZE, STREAMS, STEPS = 500, 4, 24
SOURCE = """
__global__ void touch(unsigned char* data, int start, int step, int count, int kind, int* sink) {
    int i = threadIdx.x;
    if (i >= count) return;
    unsigned char* at = data + start + i * step;
    if (kind == 0 && *at == 255) *sink = 1;
    if (kind == 1) *at = 1;
    if (kind == 2) atomicAnd((unsigned*)at, 0x01010101);
}
"""
READ, WRITE, ATOMIC = range(3)
touch = hip.compile(SOURCE).kernel("touch")


class Program:
    def __init__(self, seed):
        self.seed, self.random = seed, random.Random(seed)
        self.buffers = [hip.zeros(SIZE, "u1") for _ in range(2)]
        self.sink = hip.zeros(1, "i4")
        hip.synchronize()
        self.blocking = [True, *(self.random.random() < 0.3 for _ in range(STREAMS - 1))]
        self.streams = [hip.current_stream(), *(hip.Stream(blocking=b) for b in self.blocking[1:])]
        # Each of these is the set of all the operations that something is ordered after.
        self.after = [set() for _ in self.streams]
        self.host = set()
        self.events = [(hip.Event(), set()) for _ in range(3)]
        self.operations = []  # What each follows, and its accesses.

    def enter(self, s):
        """The order that new work on a stream gets (STR-1)."""
        others = range(1, STREAMS) if s == 0 else [0] if self.blocking[s] else []
        self.after[s] |= self.host.union(*(self.after[o] for o in others if self.blocking[o]))

    def draw(self, stream):
        """The accesses of a new operation, and a function that submits it."""
        pick = self.random.randrange
        which, start, count = pick(2), pick(400), pick(1, 13)
        data = self.buffers[which]
        kind = self.random.choice([READ, READ, WRITE, ATOMIC, "fill", "copy"])
        row = {(which, start + n) for n in range(count)}
        if kind == "fill":
            return [(WRITE, row)], data[start : start + count].fill, (1,), {"stream": stream}
        if kind == "copy":
            offset = pick(400)
            source = self.buffers[1 - which][offset : offset + count]
            accesses = [(WRITE, row), (READ, {(1 - which, offset + n) for n in range(count)})]
            return accesses, data[start : start + count].copy_from, (source,), {"stream": stream}
        width = 4 if kind == ATOMIC else 1
        start, step = start // width * width, width * pick(1, 3 if kind == ATOMIC else 8)
        places = {(which, start + i * step + n) for i in range(count) for n in range(width)}
        arguments = data, start, step, count, kind, self.sink
        return [(kind, places)], touch[1, 32, 0, stream], arguments, {}

    def add(self, stream, after):
        accesses, *call = self.draw(stream)
        self.call(*call)
        self.operations.append((set(after), accesses))
        after.add(len(self.operations) - 1)

    def call(self, function, arguments, keywords):
        text = "\n" * len(self.operations) + "function(*arguments, **keywords)"
        scope = {"function": function, "arguments": arguments, "keywords": keywords}
        exec(compile(text, f"seed {self.seed}", "exec"), scope)

    def graph(self, s):
        """Capture forks and joins on streams of its own, and launch them."""
        lanes = [hip.Stream(blocking=False) for _ in range(3)]
        after = [set(self.after[s]) for _ in lanes]
        with lanes[0].capture() as graph:
            for lane in lanes[1:]:
                lane.wait(lanes[0].record())
            for _ in range(5):
                one, other = self.random.sample(range(3), 2)
                if self.random.random() < 0.5:
                    lanes[one].wait(lanes[other].record())
                    after[one] |= after[other]
                self.add(lanes[one], after[one])
            for lane in lanes[1:]:
                lanes[0].wait(lane.record())
        graph.launch(self.streams[s])
        self.after[s].update(*after)

    def step(self, graphs):
        s, e = self.random.randrange(STREAMS), self.random.randrange(3)
        stream, (event, recorded) = self.streams[s], self.events[e]
        actions = ["work"] * 6 + ["record", "wait"] * 3 + ["stream", "event"] + ["graph"] * graphs
        action = self.random.choice(actions)
        if action not in ("event", "stream") or (action, s) == ("stream", 0):
            self.enter(s)
        if action == "work":
            self.add(stream, self.after[s])
        elif action == "graph":
            self.graph(s)
        elif action == "record":
            event.record(stream)
            self.events[e] = event, set(self.after[s])
        elif action == "wait":
            stream.wait(event)
            self.after[s] |= recorded
        else:
            (stream if action == "stream" else event).synchronize()
            self.host |= self.after[s] if action == "stream" else recorded

    def races(self):
        return [
            (first, second)
            for second, (after, later) in enumerate(self.operations)
            for first, (_, earlier) in enumerate(self.operations[:second])
            if first not in after
            and any(
                places & others and (kind != other or kind == WRITE)
                for kind, places in earlier
                for other, others in later
            )
        ]


if __name__ == "__main__":
    verdicts = {}
    for seed in range(int(sys.argv[1])):
        program = Program(seed)
        for _ in range(STEPS):
            program.step(graphs=sys.argv[2] == "graphs")
        hip.synchronize()
        assert np.all(program.sink.numpy() == 0)
        verdicts[f"seed {seed}"] = program.races()
    print(json.dumps(verdicts))
