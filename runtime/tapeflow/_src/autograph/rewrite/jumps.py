"""The flags that stand for `break`, `continue` and `return` in blocks that became functions."""

import ast
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import NamedTuple

from tapeflow._src.autograph.rewrite import flow
from tapeflow._src.autograph.rewrite.compiling import HELPERS
from tapeflow._src.autograph.rewrite.flow import Block, Exits, Jump, Names

RETURNED = f"{HELPERS}returned"


class Way(NamedTuple):
    """A way out of a block. It is taken only if the flag `when` is set, and `unless` is not."""

    needed: Names
    when: str | None
    unless: str | None


@dataclass(frozen=True)
class Position:
    """Where a block is: what is needed after it, and the flags of the jumps out of it."""

    exits: Exits
    # Set by every jump, to skip the rest of the innermost body.
    skip: str | None = None
    # Set by `break` and `return`, to end the innermost loop. It may be the same flag.
    stop: str | None = None
    # Those of all the loops around, and RETURNED. Empty where `return` stays as it is.
    set_by_return: frozenset[str] = frozenset()

    def ending_in(self, live: Names) -> "Position":
        return replace(self, exits=self.exits.ending_in(live))

    def inside(self, loop: ast.For | ast.While, skip: str, stop: str) -> "Position":
        """That of a loop's body, which uses these new flags only if it has to."""
        kinds = flow.jumps_out_of(loop.body)
        stopping = stop if ast.Break in kinds else RETURNED if ast.Return in kinds else None
        skipping = skip if ast.Continue in kinds else stopping
        flags = self.set_by_return.union(filter(None, (skipping, stopping)))
        returning = flags if ast.Return in kinds else frozenset()
        return Position(flow.loop_exits(loop, self.exits), skipping, stopping, returning)

    def once_stopped(self) -> "Position":
        """The flags of a loop's body as they are after the loop, where `continue` has no say."""
        dropped = {self.skip} - {self.stop}
        return replace(self, skip=self.stop, set_by_return=self.set_by_return - dropped)

    def flags_of(self, kinds: Iterable[Jump]) -> set[str]:
        flags: dict[Jump, Iterable[str | None]] = {
            ast.Continue: [self.skip],
            ast.Break: [self.skip, self.stop],
            ast.Return: self.set_by_return,
        }
        return {flag for kind in kinds for flag in flags[kind] if flag}

    def set_by(self, block: Block) -> set[str]:
        return self.flags_of(flow.jumps_out_of(block))

    def ways_of(self, kinds: set[Jump]) -> list[Way]:
        ways: dict[Jump, Way] = {
            ast.Continue: Way(self.exits.on_continue, self.skip, self.stop),
            ast.Break: Way(
                self.exits.on_break, self.stop, RETURNED if self.set_by_return else None
            ),
            ast.Return: Way(self.exits.on_return, RETURNED, None),
        }
        return [way for kind, way in ways.items() if kind in kinds]

    def ways_out(self, block: Block) -> list[Way]:
        ways = self.ways_of(flow.jumps_out_of(block))
        at_end = Way(self.exits.end, None, self.skip if ways else None)
        return [at_end, *ways] if flow.reaches_end(block) else ways


def always_jumps(block: Block) -> bool:
    last = block[-1] if block else None
    if isinstance(last, ast.If):
        return always_jumps(last.body) and always_jumps(last.orelse)
    return isinstance(last, flow.JUMPS)
