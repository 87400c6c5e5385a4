"""The files that the marks call for, and how the files at hand differ from them."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace

from wheelgate._src.api import render
from wheelgate._src.api.marks import Marks, read_marks
from wheelgate._src.api.namespaces import Namespace, Namespaces
from wheelgate._src.api.scopes import Scopes
from wheelgate._src.api.sources import Module, Sources, is_generated
from wheelgate._src.archives.content import source_digest
from wheelgate._src.base.report import Finding


@dataclass(frozen=True)
class Change:
    """A generated module that is "missing", "outdated" or "obsolete", with the text it needs."""

    module: Module
    state: str


@dataclass
class Plan:
    """Every module to generate, by import name."""

    sources: Sources
    modules: dict[str, Module] = field(default_factory=dict)
    packages: list[Namespaces] = field(default_factory=list)
    faults: list[Finding] = field(default_factory=list)

    def changes(self) -> Iterator[Change]:
        present = self.sources.modules
        for name, wanted in sorted(self.modules.items()):
            if name not in present or present[name].source is None:
                yield Change(wanted, "missing")
            elif self._differs(present[name], wanted):
                yield Change(wanted, "outdated")
        for name, module in sorted(present.items(), reverse=True):  # inner namespaces first
            if name not in self.modules and is_generated(module.source):
                yield Change(replace(module, source=None), "obsolete")

    def _differs(self, present: Module, wanted: Module) -> bool:
        if self.sources.is_wheel:  # which delvewheel may have patched
            return source_digest(present.source or b"") != source_digest(wanted.source or b"")
        return present.source != wanted.source

    def applied(self) -> Sources:
        """The sources as they will be once the plan has been carried out."""
        kept = {n: m for n, m in self.sources.modules.items() if not is_generated(m.source)}
        return replace(self.sources, modules=kept | self.modules)


def make_plan(scopes: Scopes) -> Plan:
    plan = Plan(scopes.sources)
    for package in sorted(scopes.sources.packages):
        marks = read_marks(package, scopes)
        if marks.exports:
            namespaces = Namespaces(marks, scopes.sources)
            plan.packages.append(namespaces)
            _plan_package(namespaces, plan)
        plan.faults += marks.faults
    return plan


def _plan_package(namespaces: Namespaces, plan: Plan) -> None:
    marks, present = namespaces.marks, plan.sources.modules
    folder = present[marks.exports[0].marked_in].folder

    def add(name: str, suffix: str, text: str) -> None:
        plan.modules[name] = Module(name, name.replace(".", "/") + suffix, folder, text.encode())

    for home in marks.homes:
        if not _is_hand_written(present.get(home)) and home not in namespaces.by_name:
            add(home, ".py", render.render_template("marks"))
    hooks = f"{marks.package}.{render.HOOKS_MODULE}"
    _refuse_if_hand_written(hooks, marks.exports[0].place, marks, plan.sources)
    add(hooks, ".py", render.render_template("hooks"))

    for name, namespace in namespaces.by_name.items():
        for member, export in (namespace.exports | namespace.deprecated).items():
            _refuse_if_hand_written(f"{name}.{member}", export.place, marks, plan.sources)
        module = present.get(name)
        if place := _first_claim(namespace):
            _refuse_if_hand_written(name, place, marks, plan.sources)
        elif module and _is_hand_written(module):
            if module.is_package:
                continue  # it only holds other namespaces, and may do that by hand
            _refuse_if_hand_written(name, marks.exports[0].place, marks, plan.sources)
        add(name, "/__init__.py", render.render_namespace(namespace, namespaces))

    _refuse_case_clashes(namespaces)


def _first_claim(namespace: Namespace) -> str:
    """The place of a mark that needs this namespace's own module to be generated."""
    exports = [*namespace.exports.values(), *namespace.deprecated.values()]
    return exports[0].place if exports else namespace.description.place


def _is_hand_written(module: Module | None) -> bool:
    return module is not None and not is_generated(module.source)


def _refuse_if_hand_written(name: str, place: str, marks: Marks, sources: Sources) -> None:
    if _is_hand_written(sources.modules.get(name)):
        path = sources.path_of(sources.modules[name])
        marks.refuse(
            place,
            f"the marks need {name}, but {path} is hand-written and is never overwritten",
            "Move that file's code to a private module and delete the file, or change the mark.",
        )


def _refuse_case_clashes(namespaces: Namespaces) -> None:
    seen: dict[str, str] = {}
    for name, namespace in namespaces.by_name.items():
        if (other := seen.setdefault(name.casefold(), name)) != name:
            message = f"{other} and {name} would share a folder on macOS and Windows"
            namespaces.marks.refuse(_first_claim(namespace) or name, message)
