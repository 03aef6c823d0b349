"""Passes on to the inspector what the translation of `cp.async` has noted."""

from __future__ import annotations

from anyhip.compiler.instrument import sites
from anyhip.compiler.instrument.access_kinds import ASYNC, ONLY_RACES, WRITES
from anyhip.compiler.instrument.sites import Event, Sites
from anyhip.compiler.ir.builder import Builder
from anyhip.compiler.ir.model import Instruction, Module, integer_of
from anyhip.compiler.ptx import portable

_KEPT = ".kept"
NOTES = {
    portable.COPY_STARTED + _KEPT: Event.COPY_STARTED,
    portable.COPIES_COMMITTED + _KEPT: Event.COPIES_COMMITTED,
    portable.COPIES_AWAITED + _KEPT: Event.COPIES_AWAITED,
}


def keep_notes(module: Module) -> None:
    """Before the optimiser runs."""
    for name in filter(module.globals.__contains__, portable.COPY_NOTES):
        module.rename(module.function(name), name + _KEPT)


def drop_notes(module: Module) -> None:
    portable.drop_calls(module, NOTES)


def report(build: Builder, all_sites: Sites, note: Instruction) -> None:
    event = NOTES[note.callee]
    if event is Event.COPY_STARTED:
        target, size = note.arguments
        site = all_sites.at(note, WRITES | ONLY_RACES | ASYNC, integer_of(size) or 0, numbered=True)
        sites.report_own(build, site, event, target)
    else:
        sites.report(build, all_sites.at(note), event, *note.arguments)
