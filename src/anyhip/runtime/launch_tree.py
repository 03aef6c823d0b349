"""The order that CUDA promises among a kernel and all that it launches."""

from __future__ import annotations

from heapq import heappop, heappush
from itertools import count

from anyhip.base.commands import Launch

_FIRE_AND_FORGET = 4


class Node:
    """A launch with all that it launches or, with no launch, a point in a stream."""

    def __init__(self, launch: Launch | None, parent: Node | None, number: int) -> None:
        self.launch = launch
        self.parent = parent
        self.depth: int = parent.depth + 1 if parent else 0
        self.number = number
        self.awaited = 0  # The unfinished nodes that it follows.
        self.followers: list[Node] = []
        self.parts = 1  # Those that are unfinished, of its kernel and its children.
        self.streams: dict[int, Node] = {}  # The last child in each of its kernel's streams.
        self.events: dict[int, Node] = {}
        self.tails: list[Launch] = []  # Its kernel's tail launches.
        self.later: list[Launch] = []  # Those of its earlier kernels, the next one last.


class LaunchTree:
    """Says which launches may start. The deepest come first, in the order they were made."""

    def __init__(self, first: Launch) -> None:
        self._numbers = count()
        self._ready: list[tuple[int, int, Node]] = []
        self._offer(Node(first, None, next(self._numbers)))

    def first_ready(self) -> Node | None:
        return self._ready[0][2] if self._ready else None

    def take_first(self) -> None:
        heappop(self._ready)

    def add_launch(self, parent: Node, stream: int, launch: Launch) -> None:
        self._add(parent, stream, launch, None)

    def record_event(self, parent: Node, stream: int, event: int) -> None:
        parent.events[event] = self._add(parent, stream, None, None)

    def wait_for_event(self, parent: Node, stream: int, event: int) -> None:
        self._add(parent, stream, None, parent.events.get(event))

    def _add(self, parent: Node, stream: int, launch: Launch | None, event: Node | None) -> Node:
        node = Node(launch, parent, next(self._numbers))
        parent.parts += 1
        for earlier in (parent.streams.get(stream), event):
            if earlier and earlier.parts:
                earlier.followers.append(node)
                node.awaited += 1
        if stream != _FIRE_AND_FORGET:
            parent.streams[stream] = node
        if not node.awaited and launch:
            self._offer(node)
        elif not node.awaited:
            self.end(node)
        return node

    def end(self, node: Node) -> None:
        """The node's kernel has ended, and its launches have all been added."""
        ending = [node]
        while ending:
            node = ending.pop()
            node.parts -= 1
            if node.parts:
                continue
            node.later += reversed(node.tails)
            node.streams, node.events, node.tails = {}, {}, []
            if node.later:  # A tail launch takes its parent's place.
                node.launch, node.parts = node.later.pop(), 1
                self._offer(node)
                continue
            if node.parent:
                ending.append(node.parent)
            while node.followers:
                follower = node.followers.pop()
                follower.awaited -= 1
                if not follower.awaited and follower.launch:
                    self._offer(follower)
                elif not follower.awaited:
                    ending.append(follower)

    def take_chain(self, node: Node) -> tuple[list[Launch], Node]:
        """The launches from this node on that simply follow each other and launch nothing.

        They can be submitted at once. Only the last one's node, which is given too, has to `end`.
        """
        assert node.launch is not None
        chain = [node.launch]
        while len(node.followers) == 1 and node.parent:
            follower = node.followers[0]
            if follower.awaited > 1 or not follower.launch or launches_kernels(follower.launch):
                break
            chain.append(follower.launch)
            node.parent.parts -= 1
            node = node.followers.pop()
        return chain, node

    def _offer(self, node: Node) -> None:
        heappush(self._ready, (-node.depth, node.number, node))


def launches_kernels(launch: Launch) -> bool:
    return bool(launch.kernel.signature.launches_kernels)
