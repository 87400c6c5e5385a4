"""Rewriting `if`, `while` and `for` as calls that take their blocks as functions.

The blocks share the function's variables through `nonlocal`. They cannot jump out of themselves, so
`break`, `continue` and `return` set flags, and whatever follows runs only if none is set.
Statements are changed in place, so each is analysed before it is rewritten.
"""

import ast
from collections.abc import Iterable
from dataclasses import replace
from typing import NamedTuple

from tapeflow._src.autograph.rewrite import flow, names
from tapeflow._src.autograph.rewrite.compiling import HELPERS, deferred, helper_call, load
from tapeflow._src.autograph.rewrite.expressions import Expressions
from tapeflow._src.autograph.rewrite.flow import RESULT, Block, Exits, Jump, Names
from tapeflow._src.autograph.rewrite.jumps import RETURNED, Position, Way, always_jumps
from tapeflow._src.autograph.rewrite.scope import FunctionScope

_ITEM = f"{HELPERS}item"


def obstacle(function: ast.FunctionDef) -> str | None:
    """What keeps this function from being rewritten, if anything."""
    for node in names.walk_scope(function.body):
        match node:
            case ast.Yield() | ast.YieldFrom():
                return "it is a generator; build a list or a tf.TensorArray instead"
            case (
                ast.Call(func=ast.Name(id="locals" | "vars"), args=[])
                | ast.Call(func=ast.Name(id="eval" | "exec"), args=[_])
            ):
                return f"line {node.lineno} looks up its variables by name; move that line out"
            case ast.Try() | ast.TryStar() if flow.jumps_out_of(node.finalbody):
                return f"the `finally` of line {node.lineno} jumps; move the jump after it"
    return None


def rewrite(function: ast.FunctionDef, class_name: str | None) -> None:
    function.body = _Rewriter(function, class_name).function_body()


class _Branch(NamedTuple):
    block: Block
    ways: list[Way]


def _assign(name: str, value: ast.expr | None) -> ast.stmt:
    return ast.Assign([ast.Name(name, ast.Store())], value or ast.Constant(None))


def _setting(flags: Iterable[str], value: bool) -> list[ast.stmt]:
    return [_assign(flag, ast.Constant(value)) for flag in sorted(flags)]


def _at(origin: ast.stmt | ast.expr, statements: list[ast.stmt]) -> list[ast.stmt]:
    return [x if hasattr(x, "lineno") else ast.copy_location(x, origin) for x in statements]


class _Rewriter:
    def __init__(self, function: ast.FunctionDef, class_name: str | None) -> None:
        self._function, self._class_name = function, class_name
        self._scope = FunctionScope(function, class_name)
        positional = function.args.posonlyargs + function.args.args
        self._expressions = Expressions(positional[0].arg if positional and class_name else None)

    def function_body(self) -> list[ast.stmt]:
        body, outer = self._function.body, self._scope.outer_names
        docstring = body[:1] if ast.get_docstring(self._function) is not None else []
        body, exits = body[len(docstring) :], Exits(outer, on_return=outer | {RESULT})
        moved = (x for x in names.walk_scope(body) if isinstance(x, (ast.If, ast.For, ast.While)))
        if ast.Return in flow.jumps_out_of(moved):
            if flow.reaches_end(body):
                body = [*body, ast.copy_location(ast.Return(None), body[-1])]
            statements = [
                *_setting([RETURNED], False),
                _assign(RESULT, None),
                *self._block(body, Position(exits, RETURNED, None, frozenset({RETURNED}))),
                ast.Return(load(RESULT)),
            ]
        else:
            statements = self._block(body, Position(exits))
        return [*docstring, *self._scope.declarations(), *statements]

    def _block(self, block: Block, position: Position) -> list[ast.stmt]:
        first = next((i for i, each in enumerate(block) if position.set_by([each])), len(block))
        leading, rest = block[: first + 1], block[first + 1 :]
        if rest and isinstance(node := leading[-1], ast.If):
            # The rest becomes part of the other branch, which saves a second `cond`.
            if always_jumps(node.body):
                node.orelse, rest = [*node.orelse, *rest], []
            elif always_jumps(node.orelse):
                node.body, rest = [*node.body, *rest], []
        live = flow.live_before(rest, position.exits)
        rewritten = [self._unless_jumped(flow.jumps_out_of(leading), position, rest, position)]
        for node in reversed(leading):
            here = position.ending_in(live)
            live = flow.live_before([node], here.exits)
            rewritten.append(_at(node, self._statement(node, here)))
        return [each for statements in reversed(rewritten) for each in statements]

    def _suite(self, block: Block, position: Position) -> list[ast.stmt]:
        return self._block(block, position) or [ast.Pass()]

    def _unless_jumped(
        self, kinds: set[Jump], origin: Position, block: Block, position: Position
    ) -> list[ast.stmt]:
        """A block that must not run if a jump of these kinds was made at `origin`."""
        if not block or not origin.skip or not (flags := origin.flags_of(kinds)):
            return self._block(block, position) if block else []
        # Flags that are constants let later statements stay in Python.
        jumped = _Branch(_at(block[0], _setting([origin.skip], True)), origin.ways_of(kinds))
        block = [*_at(block[0], _setting(flags, False)), *block]
        test = ast.copy_location(load(origin.skip), block[0])
        return self._branches(test, jumped, _Branch(block, position.ways_out(block)), position)

    def _statement(self, node: ast.stmt, position: Position) -> list[ast.stmt]:
        match node:
            case ast.If():
                body, orelse = (_Branch(x, position.ways_out(x)) for x in (node.body, node.orelse))
                return self._branches(self._expressions.visit(node.test), body, orelse, position)
            case ast.For() | ast.While():
                return self._loop(node, position)
            case ast.Break() | ast.Continue():
                return _setting(position.set_by([node]), True)
            case ast.Return() if position.set_by_return:
                result = _assign(RESULT, node.value and self._expressions.visit(node.value))
                return [result, *_setting(position.set_by_return, True)]
            case ast.Try() | ast.TryStar():
                self._try(node, position)
            case ast.With():
                node.items = [self._expressions.visit(item) for item in node.items]
                node.body = self._suite(node.body, position)
            case ast.Match():
                node.subject = self._expressions.visit(node.subject)
                for case in node.cases:
                    case.body = self._suite(case.body, position)
            case ast.FunctionDef():
                is_exempt = "do_not_convert" in map(names.last_name, node.decorator_list)
                if not is_exempt and not obstacle(node):
                    rewrite(node, self._class_name)
            case ast.AnnAssign(target=ast.Name(id=name)):
                # Python evaluates no such annotation, and allows none on a nonlocal name.
                return [_assign(name, self._expressions.visit(node.value))] if node.value else []
            case ast.Global() | ast.Nonlocal():
                return []
            case ast.ClassDef() | ast.AsyncFunctionDef():
                pass
            case _:
                self._expressions.visit(node)
        return [node]

    def _try(self, node: ast.Try | ast.TryStar, position: Position) -> None:
        in_body, elsewhere = (
            replace(position, exits=x) for x in flow.try_exits(node, position.exits)
        )
        kinds = flow.jumps_out_of(node.body)
        node.orelse = self._unless_jumped(kinds, elsewhere, node.orelse, elsewhere)
        node.body = self._suite(node.body, in_body)
        for handler in node.handlers:
            # An exception can cancel a jump that is on its way through a `with` or a `finally`.
            resets = _setting(position.flags_of(kinds), False)
            handler.body = [*resets, *self._suite(handler.body, elsewhere)]
        if node.finalbody:
            leaving = position.exits.end | position.exits.after_jumps(flow.JUMPS)
            node.finalbody = self._suite(node.finalbody, position.ending_in(leaving))

    def _changed_by(self, block: Block, position: Position) -> set[str]:
        returns = ast.Return in flow.jumps_out_of(block)
        return (
            self._scope.changed_by(block)
            | position.set_by(block)
            | ({RESULT} if returns else set())
        )

    def _branches(
        self, test: ast.expr, body: _Branch, orelse: _Branch, position: Position
    ) -> list[ast.stmt]:
        both = [*body.block, *orelse.block]
        changed = self._changed_by(both, position)
        flags = {name for name in changed if name.startswith(HELPERS)} - {RESULT}
        kept = flags | position.exits.on_error
        changes = self._scope.changes(both, changed, kept, test.lineno)
        functions = [
            self._scope.block_function(stem, self._block(branch.block, position), changed)
            for stem, branch in (("then", body), ("else", orelse))
        ]
        needed = [self._scope.needed(branch.ways, changed) for branch in (body, orelse)]
        call = helper_call("if_", test, *(load(each.name) for each in functions), changes, *needed)
        return _at(test, [*functions, ast.Expr(call)])

    def _loop(self, node: ast.For | ast.While, position: Position) -> list[ast.stmt]:
        inner = position.inside(node, self._scope.new_name("skip"), self._scope.new_name("stop"))
        options = self._expressions.take_loop_options(node)
        if inner.stop:
            options["stop"] = deferred(load(inner.stop))
        header = node.test if isinstance(node, ast.While) else node.target
        changed, flags = (
            self._changed_by(node.body, inner) | names.bound(header),
            inner.set_by(node.body),
        )
        finished = flow.live_when_finished(node, position.exits)
        state = [
            self._scope.changes([header, *node.body], changed, set(), node.lineno),
            self._scope.listed(changed & _carried_by(node, inner, finished)),
            self._scope.listed(changed & finished),
        ]
        stopping = flow.jumps_out_of(node.body) - {ast.Continue}
        orelse = self._unless_jumped(stopping, inner.once_stopped(), node.orelse, position)
        body = [*_setting(flags, False), *self._block(node.body, inner)]
        if isinstance(node, ast.For):
            target = _at(header, [ast.Assign([self._expressions.visit(header)], load(_ITEM))])
            functions = [self._scope.block_function("body", [*target, *body], changed, _ITEM)]
            name, origin, arguments = "for_", node.iter, [self._expressions.iterable(node.iter)]
        else:
            test = _at(header, [ast.Return(self._expressions.visit(header))])
            functions = [
                self._scope.block_function("test", test, changed),
                self._scope.block_function("body", body, changed),
            ]
            name, origin, arguments = "while_", header, []
        call = helper_call(name, *arguments, *(load(x.name) for x in functions), *state, **options)
        own_flags = _setting(flags - position.set_by_return, False)
        return [*_at(origin, [*own_flags, *functions, ast.Expr(call)]), *orelse]


def _carried_by(loop: ast.For | ast.While, inner: Position, finished: Names) -> Names:
    """What is needed in the next round, or after a jump out of the loop."""
    kinds = flow.jumps_out_of(loop.body)
    carried = (
        inner.exits.end | inner.exits.after_jumps(kinds) | inner.once_stopped().flags_of(kinds)
    )
    if isinstance(loop, ast.For):
        return carried
    # A round ends with the next test, so what that binds with `:=` is carried too.
    return carried | (finished | flow.live_before(loop.body, inner.exits)) & names.bound(loop.test)
