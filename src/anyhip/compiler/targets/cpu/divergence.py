"""Works out how a group of threads runs a kernel in step.

Blocks are ranked, each loop's together. A group always runs the lowest block at which some of its
lanes are, while the others wait. So lanes that part at a branch meet again as early as they can,
and a branch that all lanes agree on stays a plain branch.

Which blocks lanes may wait at depends on which branches they disagree on. That depends on the
shapes of values, and those on where lanes meet. The analysis goes round until all three agree.
"""

from __future__ import annotations

from collections.abc import Iterator
from copy import copy
from functools import reduce
from itertools import pairwise, takewhile

from anyhip.compiler.ir.flow import Flow, Loop, closure, give_loops_one_latch, jump, split_after
from anyhip.compiler.ir.model import Block, Expression, Function, Instruction, Value, integer_of
from anyhip.compiler.ir.types import VOID
from anyhip.compiler.targets.cpu import lane_shapes
from anyhip.compiler.targets.cpu.context import is_shared
from anyhip.compiler.targets.cpu.lane_shapes import VARYING, Shape

# An instruction that stands for a value after its loop. Lanes leave in different turns, and each
# keeps what the value was in its last.
KEEP = "keep"
_MASKED = ("anyhip_warp_sync", "anyhip_shuffle", "anyhip_ballot", "anyhip_match")
_BARRIER = "anyhip_barrier"
_MEETINGS = (*_MASKED, _BARRIER)
_SEES_LANES = (*_MEETINGS, "anyhip_active_mask", "anyhip_yield")


class Divergence:
    """Gives a reducible kernel one exit and each loop one latch, and analyses it."""

    def __init__(self, kernel: Function, width: int) -> None:
        self.width = width
        exit_ = _give_one_exit(kernel)
        give_loops_one_latch(kernel)
        self.flow = Flow(kernel)
        self.order = sorted(self.flow.order(), key=lambda block: block is exit_)
        self.rank = {block: rank for rank, block in enumerate(self.order)}
        # The loops that each KEEP outlives, innermost first.
        self.kept: dict[Instruction, list[Loop]] = {}
        self._keep_values_past_loops()
        # The loops whose lanes go on as they leave, and the blocks that they then run.
        self._left_early, self._early = set[Loop](), set[Block]()
        self._whole: Divergence | None = None  # The group's analysis, if this is of a run.
        self._analyse()

    def shape(self, value: Value) -> Shape:
        return self.shapes.get(value) or lane_shapes.of_constant(value)

    def diverges(self, block: Block) -> bool:
        condition = block.terminator.operands[:1]
        return len(block.successors) > 1 and not self.shape(condition[0]).uniform

    def choices(self, block: Block) -> list[set[Block]]:
        """For each way in which a block may end, the blocks that have lanes afterwards."""
        waiting = self.waiting[block]
        if self.diverges(block):
            return [waiting | set(block.successors)]
        return [waiting | {successor} for successor in block.successors]

    def first(self, blocks: set[Block]) -> Block:
        return min(blocks, key=self.rank.__getitem__)

    def starves_lanes(self, header: Block, shared_is_watched: bool) -> bool:
        """Whether lanes that the loop keeps waiting might be the ones to end it.

        They cannot if they write nothing before they would have to wait for its lanes anyway. Nor
        can they through shared memory, unless some wait of the kernel watches that.
        """
        if any(i.callee == _BARRIER for i in self.flow.loop_of[header].instructions()):
            return False

        code = (i for block in self.waiting[header] for i in self._before_meeting(block, header))
        return any(
            shared_is_watched or i.op != "store" or not is_shared(i.address)
            for i in filter(_may_signal, code)
        )

    def _before_meeting(self, start: Block, header: Block) -> list[Instruction]:
        """What lanes at `start` may run before they must wait for those in a loop."""
        loop = self.flow.loop_of[header]
        inside, exits = set(loop.instructions()), {target for _, target in loop.exits}

        def meets(block: Block, call: Instruction) -> bool:
            if call.callee not in _MASKED or {block} != exits:
                return _waits_for_warp(call)
            # The loop's lanes will come here with the same mask, and each must name itself in it.
            mask = call.operands[1]
            is_settled = mask not in inside and mask not in block.instructions
            return is_settled and self.shape(mask).uniform

        def until_all_meet(block: Block) -> list[Instruction]:
            return list(takewhile(lambda i: not meets(block, i), block.instructions))

        def onward(block: Block) -> list[Block]:
            return block.successors if until_all_meet(block) == block.instructions else []

        return [i for block in closure([start], onward) for i in until_all_meet(block)]

    def let_leavers_go_first(self, header: Block) -> None:
        """Lanes that have left the loop around this one may have writes to make before their next
        barrier. Rank that code within the outer loop, so that they run it as they leave."""
        outer = self.flow.loop_of[header].parent
        if outer is None or outer in self._left_early:
            return

        def onward(block: Block) -> list[Block]:
            return [b for b in block.successors if not any(map(_waits_for_warp, b.instructions))]

        def can_move(block: Block) -> bool:
            is_plain = not any(i.callee in _SEES_LANES for i in block.instructions)
            is_beside = self.flow.loop_of.get(block) is outer.parent and block not in self._early
            return is_plain and is_beside and bool(block.successors) and block not in headers

        headers = {loop.header for loop in self.flow.loops}
        early = closure((to for source, to in outer.exits if to in onward(source)), onward)
        if not all(map(can_move, early)):
            return
        self._left_early.add(outer)
        self._early |= early
        rest = [block for block in self.order if block not in early]
        at = rest.index(outer.latches[0])
        self.order = [*rest[:at], *(block for block in self.order if block in early), *rest[at:]]
        self.rank = {block: rank for rank, block in enumerate(self.order)}
        # That code now runs once for each set of lanes, like the loop's own.
        home: dict[Value, Block] = {i: block for block in early for i in block.instructions}
        keeps: dict[Value, Instruction] = {}
        for block, user, index in [use for b in self.order for use in uses(b)]:
            value = user.operands[index]
            if value in home and block not in early:
                if value not in keeps:
                    keep = keeps[value] = Instruction(KEEP, value.type, [value])
                    home[value].instructions.insert(-1, keep)
                    self.kept[keep] = [outer]
                user.operands[index] = keeps[value]
        self._analyse()

    def lanes_meet_across_branches(self) -> bool:
        """Whether lanes on different sides of a branch may wait for each other, at a barrier or in
        a warp operation.

        NVIDIA's hardware pairs those up, and lanes that run in step cannot.
        """
        sites = [(b, i) for b in self.order for i in b.instructions if i.callee in _MEETINGS]
        # Lanes mostly wait only at the kernel's end, from where no meeting can be reached.
        before_meeting = closure((block for block, _ in sites), self.flow.predecessors.__getitem__)
        for block, call in sites:
            if before_meeting.isdisjoint(self.waiting[block]):
                continue
            after = closure([block], self.flow.forward)
            elsewhere = closure(self.waiting[block] - after, self.flow.forward) - after
            others = (i for b, i in sites if b in elsewhere and i.callee == call.callee)
            # After the context comes the mask, or for a barrier the function itself.
            if any(same_value(other.operands[1], call.operands[1]) for other in others):
                return True
        return False

    def in_runs(self, run: int) -> Divergence:
        """The same analysis of each `run` neighbouring lanes by themselves."""
        part = copy(self)
        part.width, part._whole = run, self
        part._analyse()
        return part

    def _analyse(self) -> None:
        self.shapes: dict[Value, Shape] = {}
        # Where other lanes may be waiting while each block runs.
        self.waiting: dict[Block, set[Block]] = {block: set() for block in self.order}
        while self._update_shapes():
            self._update_waiting()

    def _update_waiting(self) -> None:
        waiting = self.waiting = {block: set() for block in self.order}
        changed = True
        while changed:
            changed = False
            for block in self.order:
                # A block that turns out to have no lanes is passed over.
                for live in filter(None, [*self.choices(block), set(waiting[block])]):
                    target = self.first(live)
                    if not waiting[target] >= live - {target}:
                        waiting[target] |= live - {target}
                        changed |= self.rank[target] <= self.rank[block]

    def _update_shapes(self) -> bool:
        changed = False
        while self._sweep():
            changed = True
        return changed

    def _sweep(self) -> bool:
        """Whether a shape has changed. Only a phi has operands that come later in the order."""
        changed, affected = False, set[Value]()
        for block in self.order:
            for instruction in block.instructions:
                old = self.shapes.get(instruction)
                if old and instruction.op not in ("phi", KEEP):
                    if affected.isdisjoint(instruction.operands):
                        continue
                    affected.add(instruction)
                if old != VARYING:
                    new = self._shape_in(block, instruction)
                    new = self.shapes[instruction] = new.join(old or new)
                    if new != old:
                        changed = True
                        affected.add(instruction)
        return changed

    def _shape_in(self, block: Block, instruction: Instruction) -> Shape:
        if instruction.op == KEEP:
            parted = any(self._parts_lanes(loop) for loop in self.kept[instruction])
            return VARYING if parted else self.shape(instruction.operands[0])
        if self._whole and instruction.callee == "anyhip_shuffle":  # It reads other runs.
            one_source = self.shape(instruction.arguments[3]).uniform
            return lane_shapes.UNIFORM if one_source else self._whole.shape(instruction)
        if instruction.op != "phi":
            return lane_shapes.of_result(instruction, self.shape, self.width)
        if any(block in self.waiting.get(source, ()) for source in instruction.targets):
            return VARYING
        # A value from a back edge has no shape yet in the first round.
        known = [
            self.shape(v) for v in instruction.operands if v in self.shapes or not is_computed(v)
        ]
        return reduce(Shape.join, known)

    def _parts_lanes(self, loop: Loop) -> bool:
        waiting = self.waiting[loop.header]
        return loop in self._left_early or any(target in waiting for _, target in loop.exits)

    def _keep_values_past_loops(self) -> None:
        home = {i: block for block in self.order for i in block.instructions}
        keeps: dict[tuple[Instruction, Loop], Instruction] = {}
        for block, user, index in [use for b in self.order for use in uses(b)]:
            value = user.operands[index]
            if not isinstance(value, Instruction) or value not in home:
                continue
            left, loop = [], self.flow.loop_of.get(home[value])
            while loop and block not in loop.blocks:
                left.append(loop)
                loop = loop.parent
            if left:
                if (value, left[-1]) not in keeps:
                    keep = keeps[value, left[-1]] = Instruction(KEEP, value.type, [value])
                    home[value].instructions.insert(-1, keep)
                    self.kept[keep] = left
                user.operands[index] = keeps[value, left[-1]]


def split_before_barriers(kernel: Function) -> None:
    """So that `let_leavers_go_first` can move what comes before one."""
    pairs = (pair for block in kernel.blocks for pair in pairwise(block.instructions))
    last = {one for one, other in pairs if other.callee == _BARRIER and one.op != "phi"}
    split_after(kernel, last.__contains__)


def _waits_for_warp(instruction: Instruction) -> bool:
    if instruction.callee in _MASKED:
        return integer_of(instruction.operands[1]) == -1
    return instruction.callee == _BARRIER


def _may_signal(instruction: Instruction) -> bool:
    """Whether another thread may see its effect."""
    writes = instruction.op == "store" or instruction.callee.startswith("llvm.mem")
    return writes or lane_shapes.runs_per_thread(instruction)


def is_computed(value: Value) -> bool:
    return isinstance(value, Instruction) and not isinstance(value, Expression)


def same_value(one: Value, other: Value) -> bool:
    return one is other or (integer_of(one) is not None and integer_of(one) == integer_of(other))


def uses(block: Block) -> Iterator[tuple[Block, Instruction, int]]:
    """Each operand in a block, with where it is needed: for a phi, at the end of a predecessor."""
    for user in block.instructions:
        for index in range(len(user.operands)):
            yield user.targets[index] if user.op == "phi" else block, user, index


def _give_one_exit(kernel: Function) -> Block:
    exit_ = Block()
    exit_.instructions.append(Instruction("ret", VOID))
    for block in kernel.blocks:
        if block.terminator.op == "ret":
            block.instructions[-1] = jump(exit_)
    kernel.blocks.append(exit_)
    return exit_
