"""Where control can go from a block of statements, and which names are still needed there."""

import ast
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from tapeflow._src.autograph.rewrite.compiling import HELPERS
from tapeflow._src.autograph.rewrite.names import SCOPES, bound, read, walk_scope

# Holds the result of a `return` until the function ends.
RESULT = f"{HELPERS}result"

JUMPS = (ast.Break, ast.Continue, ast.Return)
TRIES = (ast.Try, ast.TryStar)

Block = Sequence[ast.stmt]
Jump = type[ast.stmt]
Names = frozenset[str]


@dataclass(frozen=True)
class Exits:
    """For each way out of a block, the names that are read later before they are bound again."""

    end: Names
    on_return: Names
    on_break: Names = frozenset()
    on_continue: Names = frozenset()
    # A handler or a `finally` can be reached from anywhere.
    on_error: Names = frozenset()

    def ending_in(self, names: Iterable[str]) -> "Exits":
        return replace(self, end=frozenset(names))

    def after_jumps(self, kinds: Iterable[Jump]) -> Names:
        targets = {ast.Break: self.on_break, ast.Continue: self.on_continue}
        return self.on_error.union(*(targets.get(kind, self.on_return) for kind in kinds))


def jumps_out_of(block: Iterable[ast.AST]) -> set[Jump]:
    kinds: set[Jump] = set()
    for node in block:
        if isinstance(node, JUMPS):
            kinds.add(type(node))
        elif isinstance(node, (ast.For, ast.While)):
            kinds |= jumps_out_of(node.body) & {ast.Return} | jumps_out_of(node.orelse)
        elif not isinstance(node, (*SCOPES, ast.expr)):
            kinds |= jumps_out_of(ast.iter_child_nodes(node))
    return kinds


def is_endless(loop: ast.For | ast.While) -> bool:
    return (
        isinstance(loop, ast.While)
        and isinstance(loop.test, ast.Constant)
        and bool(loop.test.value)
    )


def reaches_end(block: Block) -> bool:
    """Context managers that swallow exceptions are not reckoned with."""
    return all(map(_completes, block))


def _completes(node: ast.stmt) -> bool:
    match node:
        case ast.If():
            return reaches_end(node.body) or reaches_end(node.orelse)
        case ast.With():
            return reaches_end(node.body)
        case ast.For() | ast.While():
            runs_out = not is_endless(node) and reaches_end(node.orelse)
            return runs_out or ast.Break in jumps_out_of(node.body)
        case ast.Try() | ast.TryStar():
            ways = [node.body + node.orelse, *(handler.body for handler in node.handlers)]
            return any(map(reaches_end, ways))
    return not isinstance(node, (*JUMPS, ast.Raise))


def live_before(block: Block, exits: Exits) -> Names:
    """The names whose values on entering the block may be read."""
    live = exits.end
    for node in reversed(block):
        live = _live_before(node, exits.ending_in(live)) | exits.on_error
    return live


def _live_before(node: ast.stmt, exits: Exits) -> Names:
    match node:
        case ast.If():
            return _through(
                live_before(node.body, exits) | live_before(node.orelse, exits), node.test
            )
        case ast.For():
            return _through(loop_exits(node, exits).end, node.iter)
        case ast.While():
            return loop_exits(node, exits).end
        case ast.With():
            return _through(live_before(node.body, exits), *node.items)
        case ast.Try() | ast.TryStar():
            return live_before(node.body, try_exits(node, exits)[0])
        case ast.Match():
            cases = (
                _through(
                    live_before(case.body, exits) | read(case.guard or case.pattern), case.pattern
                )
                for case in node.cases
            )
            return _through(exits.end.union(*cases), node.subject)
        case ast.Break() | ast.Continue() | ast.Return():
            return _through(exits.after_jumps([type(node)]), node) - (
                {RESULT} if isinstance(node, ast.Return) else set()
            )
        case ast.Raise():
            return frozenset(read(node))
        case ast.AnnAssign(value=None):
            return exits.end
    return _through(exits.end, node)


def _through(live: Names, *nodes: ast.AST) -> Names:
    """Steps back over code that has no statements in it."""
    inline = [each for each in walk_scope(nodes) if isinstance(each, ast.NamedExpr)]
    reads = read(*nodes) - bound(*inline) | read(*(each.value for each in inline))
    return live - bound(*nodes) | reads


def loop_exits(loop: ast.For | ast.While, exits: Exits) -> Exits:
    """The exits of a loop's body. Its end is the loop's head."""

    def at_head(after_body: Names) -> Names:
        inner = replace(exits, end=after_body, on_continue=after_body, on_break=exits.end)
        before_body = live_before(loop.body, inner)
        if isinstance(loop, ast.For):
            return finished | _through(before_body, loop.target)
        return _through(finished | before_body, loop.test)

    finished = live_when_finished(loop, exits)
    # One round is enough: a second could add only what the first passed through.
    head = at_head(frozenset())
    return replace(exits, end=head, on_continue=head, on_break=exits.end)


def live_when_finished(loop: ast.For | ast.While, exits: Exits) -> Names:
    return frozenset() if is_endless(loop) else live_before(loop.orelse, exits)


def try_exits(node: ast.Try | ast.TryStar, exits: Exits) -> tuple[Exits, Exits]:
    """The exits of the body, and those of the handlers and of `else`."""
    in_finally = live_before(node.finalbody, exits.ending_in(()))
    rest = replace(exits, on_error=exits.on_error | in_finally)
    caught = (
        live_before(handler.body, rest) - {handler.name} | read(*filter(None, [handler.type]))
        for handler in node.handlers
    )
    on_error = rest.on_error.union(*caught) - {RESULT}
    return replace(rest, end=live_before(node.orelse, rest), on_error=on_error), rest
