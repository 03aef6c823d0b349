"""Seeded random graphs, edited at random, against a sequential evaluation."""

import random
from dataclasses import dataclass, field

import numpy as np
import pytest

import anyhip as hip
from anyhip.graph.partition import partition

ROWS, WIDTH = 24, 8
KINDS = ["kernel", "kernel", "copy", "fill", "child", "events", "abroad", "temporary"]


@dataclass
class Task:
    """Writes its own row from two earlier ones. Its nodes form a chain."""

    row: int
    kind: str
    inputs: tuple[int, int]
    salt: int
    nodes: list = field(default_factory=list)
    enabled: bool = True

    def evaluate(self, rows):
        a, b = (rows[each] for each in self.inputs)
        if self.enabled:
            mixed = a * np.uint32(31) + b * np.uint32(7) + np.uint32(self.salt)
            rows[self.row] = {"copy": a, "abroad": a, "fill": self.salt}.get(self.kind, mixed)


class Scene:
    def __init__(self, seed, mix, with_memory):
        self.random, self.mix = random.Random(seed), mix
        self.rows = hip.empty((ROWS, WIDTH), "u4")
        self.graph = hip.Graph()
        kinds = KINDS if with_memory else KINDS[:-1]
        self.tasks = {
            row: Task(row, self.random.choice(kinds), self.pick_inputs(row), row)
            for row in range(1, ROWS)
        }
        self.spare_edges = []
        # Nodes are added in any order, and whatever edge cannot be given at once comes later.
        for task in self.random.sample(list(self.tasks.values()), len(self.tasks)):
            self.build(task)
        for task in self.tasks.values():
            for row in set(task.inputs) - {0}:
                self.connect(self.tasks[row], task)

    def pick_inputs(self, row):
        return self.random.randrange(row), self.random.randrange(max(row - 3, 0), row)

    def connect(self, first, then):
        is_new = first.nodes[-1] not in then.nodes[0].dependencies
        if is_new:
            self.graph.connect(first.nodes[-1], then.nodes[0])
        return is_new

    def build(self, task):
        graph = self.graph
        after = {self.tasks[row].nodes[-1] for row in task.inputs if row and self.tasks[row].nodes}
        if task.kind == "events":
            after = graph.add_record(hip.Event(), after)
            task.nodes.append(after)
        child = far = None
        if task.kind == "child":
            child = hip.Graph()
            with child.add():
                self.issue(task)
        if task.kind == "abroad":
            stream = hip.Stream(self.random.choice(hip.all_devices()), blocking=False)
            far = hip.empty(WIDTH, "u4", stream=stream)
            stream.synchronize()
        with graph.add(after) as added:
            child.launch() if child else self.issue(task, far)
        task.nodes += added
        if task.kind == "events":
            task.nodes.append(graph.add_wait(hip.Event(), added))

    def issue(self, task, far=None):
        target, (a, b) = self.rows[task.row], (self.rows[each] for each in task.inputs)
        if task.kind == "fill":
            target.fill(task.salt)
        elif task.kind == "copy":
            target.copy_from(a)
        elif task.kind == "abroad":
            far.copy_from(a)
            target.copy_from(far)
        elif task.kind == "temporary":
            temporary = hip.empty(self.random.choice([WIDTH, 1000, 700_000]), "u4")
            for end in temporary[:WIDTH], temporary[-WIDTH:]:
                self.mix[1, WIDTH](end, a, b, task.salt)
            target.copy_from(self.random.choice([temporary[:WIDTH], temporary[-WIDTH:]]))
        else:
            self.mix[1, WIDTH](target, a, b, task.salt)

    def edit(self, with_memory):
        first, task = (self.tasks[row] for row in sorted(self.random.sample(list(self.tasks), 2)))
        action = self.random.choice(["toggle", "replace", "connect", "disconnect", "remove"])
        is_plain = task.kind in ("kernel", "copy", "fill")
        if action == "toggle" and is_plain:
            task.nodes[0].enabled = task.enabled = not task.enabled
        elif action == "replace" and is_plain:
            task.salt, task.inputs = self.random.randrange(1 << 32), task.inputs[::-1]
            with task.nodes[0].replace():
                self.issue(task)
        elif action == "connect" and self.connect(first, task):
            self.spare_edges.append((first, task))
        elif action == "disconnect" and self.spare_edges and not with_memory:
            first, task = self.spare_edges.pop()
            if first.row in self.tasks and task.row in self.tasks:
                self.graph.disconnect(first.nodes[-1], task.nodes[0])
        elif action == "remove" and not with_memory:
            for node in self.tasks.pop(task.row).nodes:
                self.graph.remove(node)

    def check(self, graph, stream):
        expected = np.arange(ROWS * WIDTH, dtype="u4").reshape(ROWS, WIDTH)
        self.rows.copy_from(expected, stream=stream)
        graph.launch(stream)
        for task in self.tasks.values():
            task.evaluate(expected)
        assert self.rows.numpy().tolist() == expected.tolist()


@pytest.mark.parametrize("seed", range(16))
def test_results_equal_a_sequential_evaluation(stream, kernels, seed):
    with_memory = bool(seed % 2)
    scene = Scene(seed, kernels.mix, with_memory)
    streams = stream, hip.Stream()
    stream.synchronize()
    for _ in range(8):
        scene.check(scene.graph, scene.random.choice(streams))
        for _ in range(3):
            scene.edit(with_memory)
    scene.check(scene.graph if with_memory else scene.graph.clone(), stream)


@pytest.mark.parametrize("seed", range(10))
def test_capture_gives_exactly_the_order_of_its_streams(stream, seed):
    rng, x = random.Random(seed), hip.zeros(1, "i4")
    streams = [stream, *[hip.Stream() for _ in range(3)]]
    seen, expected = {each: set() for each in streams}, []
    with stream.capture() as graph:
        for each in streams[1:]:
            each.wait(stream)
        for _ in range(80):
            one, other = rng.sample(streams, 2)
            if rng.randrange(2):
                one.wait(other)
                seen[one] = seen[one] | seen[other]
            else:
                x.fill(0, stream=one)
                expected.append(seen[one])
                seen[one] = seen[one] | {len(expected) - 1}
        for each in streams[1:]:
            stream.wait(each)
    nodes = graph.nodes
    assert closure([list(map(nodes.index, node.dependencies)) for node in nodes]) == expected


def closure(after):
    ancestors = []
    for parents in after:
        ancestors.append(set(parents).union(*[ancestors[parent] for parent in parents]))
    return ancestors


@pytest.mark.parametrize("seed", range(40))
def test_segments_give_event_nodes_exactly_their_own_order(seed):
    rng = random.Random(seed)
    after = [rng.sample(range(step), min(step, rng.randrange(3))) for step in range(30)]
    places = [rng.choice("ab"[: 1 + seed % 2]) for _ in after]
    alone = set(rng.sample(range(30), 4))
    groups = partition(after, places, alone)
    group_of = {step: number for number, group in enumerate(groups) for step in group}
    follows = [
        {group_of[parent] for step in group for parent in after[step]} - {number}
        for number, group in enumerate(groups)
    ]
    assert all(parent < number for number, parents in enumerate(follows) for parent in parents)
    assert all(len({places[step] for step in group}) == 1 for group in groups)
    exact, coarse = closure(after), closure(follows)
    for event in alone:
        assert groups[group_of[event]] == [event]
        for step in range(30):
            assert (step in exact[event]) == (group_of[step] in coarse[group_of[event]])
            assert (event in exact[step]) == (group_of[event] in coarse[group_of[step]])
