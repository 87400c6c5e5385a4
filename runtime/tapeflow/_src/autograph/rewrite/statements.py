"""Rewriting `if`, `while` and `for` as calls that take their blocks as functions.

The blocks share the function's variables through `nonlocal`. They cannot jump out of themselves, so
`break`, `continue` and `return` set flags, and whatever follows runs only if none is set.
"""

import ast
from dataclasses import dataclass, replace
from typing import NamedTuple

from tapeflow._src.autograph.rewrite import flow, names
from tapeflow._src.autograph.rewrite.compiling import (
    HELPERS,
    deferred,
    helper_call,
    load,
    parameters,
)
from tapeflow._src.autograph.rewrite.expressions import Expressions
from tapeflow._src.autograph.rewrite.flow import RESULT, Block, Exits, Jump, Names
from tapeflow._src.autograph.rewrite.scope import FunctionScope

_RETURNED, _ITEM = f"{HELPERS}returned", f"{HELPERS}item"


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


@dataclass(frozen=True)
class _Position:
    """Where a block is: what is needed after it, and the flags that each kind of jump sets."""

    exits: Exits
    flags: dict[Jump, frozenset[str]]
    # Every jump sets this one. It is true while the rest of the innermost body is skipped.
    skipping: str

    def ending_in(self, live: Names) -> "_Position":
        return replace(self, exits=self.exits.ending_in(live))

    def set_by(self, block: Block) -> set[str]:
        return {flag for kind in flow.jumps_out_of(block) for flag in self.flags.get(kind, ())}


class _Branch(NamedTuple):
    block: Block
    needed: Names


def _assign(name: str, value: ast.expr | bool | None) -> ast.stmt:
    given = value if isinstance(value, ast.expr) else ast.Constant(value)
    return ast.Assign([ast.Name(name, ast.Store())], given)


def _at(origin: ast.stmt | ast.expr, statements: list[ast.stmt]) -> list[ast.stmt]:
    for each in statements:
        if not hasattr(each, "lineno"):
            ast.copy_location(each, origin)
    return statements


def _always_jumps(block: Block) -> bool:
    last = block[-1] if block else None
    if isinstance(last, ast.If):
        return _always_jumps(last.body) and _always_jumps(last.orelse)
    return isinstance(last, flow.JUMPS)


class _Rewriter:
    def __init__(self, function: ast.FunctionDef, class_name: str | None) -> None:
        self._function, self._class_name = function, class_name
        self._scope = FunctionScope(function, class_name)
        positional = function.args.posonlyargs + function.args.args
        self._expressions = Expressions(positional[0].arg if positional and class_name else None)
        self._flags: list[str] = []

    def function_body(self) -> list[ast.stmt]:
        body, outer = self._function.body, self._scope.outer_names
        docstring = body[:1] if ast.get_docstring(self._function) is not None else []
        body = body[len(docstring) :]
        exits = Exits(outer, on_return=outer | {RESULT})
        converted = (ast.If, ast.For, ast.While)
        if flow.jumps_out_of(
            each for each in names.walk_scope(body) if isinstance(each, converted)
        ) & {ast.Return}:
            if flow.reaches_end(body):
                body = [*body, ast.copy_location(ast.Return(None), body[-1])]
            position = _Position(exits, {ast.Return: frozenset({_RETURNED, RESULT})}, _RETURNED)
            statements = [
                _assign(_RETURNED, False),
                _assign(RESULT, None),
                *self._block(body, position),
                ast.Return(load(RESULT)),
            ]
        else:
            statements = self._block(body, _Position(exits, {}, _RETURNED))
        return [*docstring, *self._scope.declarations(self._flags), *statements] or [ast.Pass()]

    def _block(self, block: Block, position: _Position) -> list[ast.stmt]:
        """Statements are changed in place, so each is analysed before it is rewritten."""
        first = next((i for i, each in enumerate(block) if position.set_by([each])), len(block))
        plain, jumping, rest = list(block[:first]), block[first : first + 1], block[first + 1 :]
        if rest and isinstance(node := jumping[0], ast.If):
            # The rest becomes part of the other branch, which saves a second `cond`.
            if _always_jumps(node.body):
                node.orelse, rest = [*node.orelse, *rest], []
            elif _always_jumps(node.orelse):
                node.body, rest = [*node.body, *rest], []
        live = flow.live_before(rest, position.exits)
        rewritten = [self._unless_jumped(jumping, rest, position)]
        for node in reversed([*plain, *jumping]):
            here = position.ending_in(live)
            live = flow.live_before([node], here.exits)
            rewritten.append(_at(node, self._statement(node, here)))
        return [each for statements in reversed(rewritten) for each in statements]

    def _unless_jumped(self, earlier: Block, block: Block, position: _Position) -> list[ast.stmt]:
        if not block or not position.set_by(earlier):
            return self._block(block, position) if block else []
        jumped = _Branch([], position.exits.after_jumps(flow.jumps_out_of(earlier)))
        test = ast.copy_location(load(position.skipping), block[0])
        return self._branches(test, jumped, _Branch(block, position.exits.after(block)), position)

    def _statement(self, node: ast.stmt, position: _Position) -> list[ast.stmt]:
        match node:
            case ast.If():
                body, orelse = (
                    _Branch(x, position.exits.after(x)) for x in (node.body, node.orelse)
                )
                return self._branches(self._expressions.visit(node.test), body, orelse, position)
            case ast.For() | ast.While():
                return self._loop(node, position)
            case ast.Break() | ast.Continue() | ast.Return() if position.set_by([node]):
                return self._jump(node, position)
            case ast.Try() | ast.TryStar():
                self._try(node, position)
            case ast.With():
                node.items = [self._expressions.visit(item) for item in node.items]
                node.body = self._suite(node.body, position)
            case ast.Match():
                node.subject = self._expressions.visit(node.subject)
                for case in node.cases:
                    case.body = self._suite(case.body, position)
            case ast.Assert():
                self._assertion(node)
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

    def _suite(self, block: Block, position: _Position) -> list[ast.stmt]:
        return self._block(block, position) or [ast.Pass()]

    def _jump(
        self, node: ast.Break | ast.Continue | ast.Return, position: _Position
    ) -> list[ast.stmt]:
        flags = [_assign(flag, True) for flag in sorted(position.flags[type(node)] - {RESULT})]
        if not isinstance(node, ast.Return):
            return flags
        return [_assign(RESULT, node.value and self._expressions.visit(node.value)), *flags]

    def _assertion(self, node: ast.Assert) -> None:
        text = ast.Constant(ast.unparse(node.test))
        self._expressions.visit(node)
        message = deferred(node.msg or text)
        node.test = ast.copy_location(helper_call("asserted", node.test, message), node.test)

    def _try(self, node: ast.Try | ast.TryStar, position: _Position) -> None:
        in_body, elsewhere = (
            replace(position, exits=x) for x in flow.try_exits(node, position.exits)
        )
        # An exception can cancel a jump that is on its way through a `with` or a `finally`.
        cancelled = sorted(position.set_by(node.body))
        node.orelse = self._unless_jumped(node.body, node.orelse, elsewhere)
        node.body = self._suite(node.body, in_body)
        for handler in node.handlers:
            resets = [_assign(flag, None if flag == RESULT else False) for flag in cancelled]
            handler.body = [*resets, *self._suite(handler.body, elsewhere)]
        if node.finalbody:
            leaving = position.exits.end | position.exits.after_jumps(flow.JUMPS)
            node.finalbody = self._suite(node.finalbody, position.ending_in(leaving))

    def _changes(
        self, nodes: list[ast.AST], flags: set[str], line: int
    ) -> tuple[set[str], dict[str, ast.Tuple]]:
        """The names that are changed, and the arguments that describe all changes to a helper."""
        changed = self._scope.changed_by(nodes) | flags
        return changed, {
            "names": self._scope.listed(changed),
            "places": self._scope.places(nodes, changed),
            "captured": self._scope.listed(changed & self._scope.seen_by_closures_before(line)),
        }

    def _branches(
        self, test: ast.expr, body: _Branch, orelse: _Branch, position: _Position
    ) -> list[ast.stmt]:
        both = [*body.block, *orelse.block]
        flags = position.set_by(both)
        changed, changes = self._changes([*both], flags, test.lineno)
        needed = [self._scope.listed(changed & x.needed | flags - {RESULT}) for x in (body, orelse)]
        functions = [
            self._scope.block_function(stem, self._block(branch.block, position), changed)
            for stem, branch in (("then", body), ("else", orelse))
        ]
        call = helper_call(
            "if_",
            test,
            *(load(each.name) for each in functions),
            _described(changes),
            ast.Tuple([*needed], ast.Load()),
        )
        return _at(test, [*functions, ast.Expr(call)])

    def _loop(self, node: ast.For | ast.While, position: _Position) -> list[ast.stmt]:
        kinds, exits = flow.jumps_out_of(node.body), position.exits
        inner, stop = self._inside(node, position)
        own = {flag for flag in (stop, inner.skipping) if flag and flag != _RETURNED}
        header = node.test if isinstance(node, ast.While) else node.target
        flags = inner.set_by(node.body)
        changed, changes = self._changes([header, *node.body], flags | own, node.lineno)
        finished = flow.live_when_finished(node, exits)
        carried = (
            inner.exits.end | inner.exits.after_jumps(kinds) | flags - {inner.skipping} | {stop}
        )
        if isinstance(node, ast.While):
            carried |= (finished | flow.live_before(node.body, inner.exits)) & names.bound(header)
        keywords = {
            "carried": self._scope.listed(changed & carried),
            "results": self._scope.listed(changed & finished - {RESULT}),
            **({"stop": deferred(load(stop))} if stop else {}),
            **self._take_options(node),
        }
        if stop and node.orelse:
            stopped = _Branch([], inner.exits.after_jumps(kinds - {ast.Continue}))
            test = ast.copy_location(load(stop), node.orelse[0])
            orelse = self._branches(
                test, stopped, _Branch(node.orelse, exits.after(node.orelse)), position
            )
        else:
            orelse = self._block(node.orelse, position)
        body = [_assign(inner.skipping, False)] if ast.Continue in kinds else []
        body += self._block(node.body, inner)
        if isinstance(node, ast.For):
            target = ast.copy_location(
                ast.Assign([self._expressions.visit(header)], load(_ITEM)), header
            )
            functions = [self._scope.block_function("body", [target, *body], changed, _ITEM)]
            name, origin, arguments = "for_", node.iter, [self._expressions.iterable(node.iter)]
        else:
            test_body = _at(header, [ast.Return(self._expressions.visit(header))])
            functions = [
                self._scope.block_function("test", test_body, changed),
                self._scope.block_function("body", body, changed),
            ]
            name, origin, arguments = "while_", header, []
        arguments += [*(load(each.name) for each in functions), _described(changes)]
        start = [_assign(stop, False)] if stop in own else []
        return [
            *_at(origin, [*start, *functions, ast.Expr(helper_call(name, *arguments, **keywords))]),
            *orelse,
        ]

    def _inside(
        self, loop: ast.For | ast.While, position: _Position
    ) -> tuple[_Position, str | None]:
        """The position of a loop's body, and the flag that ends the loop."""
        kinds = flow.jumps_out_of(loop.body)
        stop = (
            self._new_flag("stop")
            if ast.Break in kinds
            else _RETURNED
            if ast.Return in kinds
            else None
        )
        skipping = self._new_flag("skip") if ast.Continue in kinds else stop or _RETURNED
        stopping = frozenset({skipping, stop or skipping})
        flags: dict[Jump, frozenset[str]] = {
            ast.Continue: frozenset({skipping}),
            ast.Break: stopping,
        }
        if ast.Return in kinds:
            flags[ast.Return] = position.flags[ast.Return] | stopping
        return _Position(flow.loop_exits(loop, position.exits), flags, skipping), stop

    def _new_flag(self, stem: str) -> str:
        self._flags.append(self._scope.new_name(stem))
        return self._flags[-1]

    def _take_options(self, loop: ast.For | ast.While) -> dict[str, ast.expr]:
        """Removes a leading `set_loop_options`, which is to be evaluated before the loop."""
        match loop.body[0]:
            case ast.Expr(value=ast.Call() as call) if names.last_name(call) == "set_loop_options":
                del loop.body[0]
                for keyword in call.keywords:
                    if keyword.arg == "shape_invariants":
                        _label_invariants(keyword.value)
                options = ast.Call(helper_call("LoopOptions").func, call.args, call.keywords)
                return {"options": deferred(ast.copy_location(options, call))}
        return {}


def _described(changes: dict[str, ast.Tuple]) -> ast.expr:
    """Deferred, because a statement on Python values has no use for it."""
    given = {key: value for key, value in changes.items() if value.elts}
    return ast.Lambda(parameters(), helper_call("Changes", **given))


def _label_invariants(pairs: ast.expr) -> None:
    """In `[(x, shape), ...]`, `x` stands for the variable rather than for its present value."""
    for pair in getattr(pairs, "elts", ()):
        if isinstance(pair, (ast.Tuple, ast.List)) and pair.elts:
            pair.elts[0] = ast.Constant(ast.unparse(pair.elts[0]))
