"""Whether two wheels of one release export the same API."""

import ast
from collections.abc import Iterator

from wheelgate._src.api import rules
from wheelgate._src.api.signatures import LONGEST_INLINED_DEFAULT
from wheelgate._src.api.subject import Subject
from wheelgate._src.base.report import Finding


def differences(subject: Subject, first: Subject) -> Iterator[Finding]:
    names = {*subject.sources.modules, *first.sources.modules}
    if all(_is_alike(name, subject, first) for name in names):
        return
    yield from subject.stale_files()
    ours, theirs = subject.surface.entries, first.surface.entries
    differing = {path for path in {*ours, *theirs} if ours.get(path) != theirs.get(path)}
    for path in sorted(differing):
        if path.rpartition(".")[0] in differing:
            continue
        if path not in ours:
            what = "is missing, unlike in"
        else:
            what = "differs from" if path in theirs else "is here, but not in"
        yield rules.DIFFERS.finding(f"{path} {what} {first.name}", subject.name, path)


def _is_alike(name: str, *subjects: Subject) -> bool:
    """A quick proof that a module makes no difference, as reading a whole API takes seconds.

    It holds for the usual differences: a table of build settings, and delvewheel's patch.
    """
    ours, theirs = (each.sources.modules.get(name) for each in subjects)
    if ours is None or theirs is None:
        only = next(filter(None, (ours, theirs)))
        return not only.is_public and only.source is None and only.stub is None
    if ours.stub != theirs.stub or (ours.source is None) != (theirs.source is None):
        return False
    return ours.source == theirs.source or _outline(name, subjects[0]) == _outline(
        name, subjects[1]
    )


def _outline(name: str, subject: Subject) -> object:
    syntax, scope = subject.sources.modules[name].syntax, subject.scopes.of(name)
    if isinstance(syntax, str):
        return syntax
    kept = []
    for node in syntax.body:
        match node:
            case ast.Expr() | ast.Delete():
                continue
            case ast.FunctionDef(deleted) if deleted not in scope.names:
                continue
            case ast.Assign(_, value) if len(ast.unparse(value)) > LONGEST_INLINED_DEFAULT:
                continue
        kept.append(ast.dump(node))
    return scope.names, kept
