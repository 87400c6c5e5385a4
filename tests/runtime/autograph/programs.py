"""Seeded random programs with control flow, as Python source.

A program is `run(x, y, rows, n, flag, total)`: two vectors, a matrix whose rows are like them, a
small integer tensor, a Python bool and a scalar variable. Its values stay bounded, and it ends.
"""

import importlib.util
import random
import textwrap
from dataclasses import dataclass, replace

_MODULE = """\
import contextlib
import types

import tapeflow as tf


def helper(v):
    if v[0] > 0.21:
        return tf.sin(v)
    for _ in tf.range(2):
        v = tf.tanh(v + 0.3)
    return v


def run(x, y, rows, n, flag, total):
    a, b, c, k = x, y, x * y, n
    box, table = types.SimpleNamespace(value=y), {{"first": x, "second": y}}
{body}
    return a + 2 * b + 3 * c + box.value - table["first"] * table["second"], k
"""
_TARGETS = ("a", "a", "b", "c", "box.value", 'table["first"]', 'table["second"]')


@dataclass(frozen=True)
class _Place:
    """What a statement may read and do."""

    vectors: tuple = (*_TARGETS, "x", "y")
    integers: tuple = ("k", "n")
    jumps: tuple = ("return",)
    depth: int = 0

    def deeper(self, **changes):
        return replace(self, depth=self.depth + 1, **changes)


class _Writer:
    def __init__(self, seed):
        self.rng, self.count = random.Random(seed), 0

    def name(self, stem):
        self.count += 1
        return f"{stem}{self.count}"

    def pick(self, *choices):
        return self.rng.choice(choices)

    def number(self):
        return round(self.rng.uniform(-0.9, 0.9), 3)

    def vector(self, at, depth=0):
        if depth == 2 or self.rng.random() < 0.2:
            return self.pick(*at.vectors)
        u, v = (self.vector(at, depth + 1) for _ in "uv")
        return self.pick(
            f"tf.sin({u} + {v})",
            f"tf.tanh({u} * {v} + {self.number()})",
            f"({u} * 0.5 - {v} * 0.25)",
            f"tf.cos({u} * total)",
            f"({u} * tf.reduce_mean({v}))",
            f"tf.where({self.pick(f'{v} > 0.1234', 'k > 1')}, {u}, 0.5 * {v})",
            f"tf.sin({u} + tf.cast({self.pick(*at.integers)}, tf.float64))",
            f"({u} if {self.condition(at, 2)} else {v})",
            self.pick(
                f"helper({u})", f"tf.cond({self.condition(at, 2)}, lambda: {u}, lambda: {v})"
            ),
        )

    def condition(self, at, depth=0):
        element, integer = f"{self.pick(*at.vectors)}[{self.pick(0, -1)}]", self.pick(*at.integers)
        simple = self.pick(
            f"{element} > {self.number() / 2}",
            f"{element} < {self.number() / 2}",
            f"{integer} % 2 == 0",
            f"-0.4321 < {element} <= 0.5678",
            "flag",
        )
        if depth == 2 or self.rng.random() < 0.6:
            return simple
        other = self.condition(at, depth + 1)
        return self.pick(f"({simple} and {other})", f"({other} or {simple})", f"(not {other})")

    def block(self, at):
        lines = []
        for _ in range(self.rng.randint(2, 4) if at.depth == 0 else self.rng.randint(1, 3)):
            if self.rng.random() < 0.15:
                lines.append(f"{(temporary := self.name('t'))} = {self.vector(at)}")
                at = replace(at, vectors=(*at.vectors, temporary))
            is_compound = self.rng.random() < (0.75, 0.45, 0.25, 0)[at.depth]
            kinds = self.branch, self.branch, self.for_loop, self.while_loop, self.wrapper
            lines.append((self.pick(*kinds) if is_compound else self.assignment)(at))
        return textwrap.indent("\n".join(lines), "    ")

    def assignment(self, at):
        return self.pick(
            f"{self.pick(*_TARGETS)} = {self.vector(at)}",
            f"{self.pick(*_TARGETS)} = {self.vector(at)}",
            f"{self.pick(*_TARGETS)} *= {self.vector(at, 1)}",
            f"a, b = b, {self.vector(at)}",
            f"k = (k + {self.pick(*at.integers)} + 1) % 4",
            f"total.assign_add({self.pick(*at.vectors)}[0] / 16)",
            self.jump_if(at),
        )

    def jump(self, at):
        word = self.pick(*at.jumps)
        return f"return {self.vector(at, 1)}, k" if word == "return" else word

    def jump_if(self, at):
        return f"if {self.condition(at)}:\n    {self.jump(at)}" if at.jumps else "pass"

    def branch(self, at):
        heads = [f"if {self.condition(at)}"]
        heads += self.pick([], ["else"], ["else"], [f"elif {self.condition(at)}", "else"])
        # With an `else`, a new name can be bound on each path that goes on.
        new, arms, goes_on = self.name("u") if len(heads) > 1 else "c", [], False
        for head in heads:
            is_jump = at.jumps and self.rng.random() < 0.25
            last = self.jump(at) if is_jump else f"{new} = {self.vector(at, 1)}"
            arms.append(f"{head}:\n{self.block(at.deeper())}\n    {last}")
            goes_on |= not is_jump
        return "\n".join([*arms, f"b = {new}" if goes_on else "pass"])

    def for_loop(self, at):
        i, row = self.name("i"), self.name("row")
        head, integers, vectors = self.pick(
            (f"{i} in tf.range(n)", (i,), ()),
            (f"{i} in tf.range(k, -1, -2)", (i,), ()),
            (f"{row} in rows", (), (row,)),
            (f"{i}, {row} in zip(tf.range(k), reversed(rows))", (i,), (row,)),
            (f"{i}, {row} in enumerate(rows)", (i,), (row,)),
            (f"{i} in (1, 2)", (i,), ()),
        )
        leaves = () if head.endswith("(1, 2)") else ("break", *({"return"} & {*at.jumps}))
        inside = at.deeper(
            integers=at.integers + integers,
            vectors=at.vectors + vectors,
            jumps=("continue", *leaves),
        )
        return f"for {head}:\n{self.block(inside)}{self.loop_else(at)}"

    def while_loop(self, at):
        i = self.name("i")
        jumps = "continue", "break", *({"return"} & {*at.jumps})
        body = self.block(at.deeper(integers=(*at.integers, i), jumps=jumps))
        if self.rng.random() < 0.3:
            return f"{i} = 0\nwhile True:\n    {i} += 1\n    if {i} > n:\n        break\n{body}"
        test = self.pick(f"{i} < n", f"{i} < 3 and {self.condition(at)}")
        return f"{i} = 0\nwhile {test}:\n    {i} += 1\n{body}{self.loop_else(at)}"

    def loop_else(self, at):
        return f"\nelse:\n{self.block(at.deeper())}" if self.rng.random() < 0.25 else ""

    def wrapper(self, at):
        body = self.block(at.deeper())
        if self.rng.random() < 0.5:
            return f"with contextlib.nullcontext():\n{body}"
        tail = self.pick("finally", "except KeyError:\n    pass\nelse")
        return f"try:\n{body}\n{tail}:\n{self.block(at.deeper(jumps=()))}"


def source_of(seed):
    return _MODULE.format(body=_Writer(seed).block(_Place()))


def load(source, path):
    path.write_text(source, encoding="utf-8")
    specification = importlib.util.spec_from_file_location(path.stem, path)
    module = importlib.util.module_from_spec(specification)
    specification.loader.exec_module(module)
    return module
