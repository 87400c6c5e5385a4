"""The public namespaces that a package's marks call for."""

from dataclasses import dataclass, field

from wheelgate._src.api.marks import Description, Export, Marks
from wheelgate._src.api.sources import Sources


@dataclass
class Namespace:
    """One public module. Its dictionaries are keyed by the last part of a name."""

    name: str
    description: Description
    exports: dict[str, Export] = field(default_factory=dict)
    deprecated: dict[str, Export] = field(default_factory=dict)
    unsupported: dict[str, str] = field(default_factory=dict)
    children: dict[str, "Namespace"] = field(default_factory=dict)

    @property
    def listed(self) -> list[str]:
        """Its `__all__`. A star import should not replace the importer's own `__version__`."""
        return sorted(name for name in [*self.exports, *self.children] if not name.startswith("_"))

    @property
    def borrowed(self) -> dict[str, str]:
        return {each.rpartition(".")[2]: each for each in sorted(self.description.borrowed)}

    @property
    def lazy_functions(self) -> dict[str, str]:
        """Their targets. A class must be asked for: an instance could show before its name."""
        return {
            name: export.target
            for name, export in sorted(self.exports.items())
            if (self.description.lazy_functions and export.is_function and name[0] != "_")
            or name in self.description.lazy_classes
        }


class Namespaces:
    """The namespaces by full name, with each conflict added to the marks' faults."""

    def __init__(self, marks: Marks, sources: Sources) -> None:
        self.marks = marks
        self.by_name = {marks.package: Namespace(marks.package, Description("", ""))}
        self._claims: dict[str, str] = {}
        self._first_names: dict[str, str] = {}

        # An object is named by the mark on its definition, before any mark on an alias of it.
        for export in sorted(marks.exports, key=lambda each: each.same_as != each.target):
            self._add_export(export)
        for each in marks.unsupported:
            if claimed := self._claim(each.name, each.place, create=False):
                claimed[0].unsupported[claimed[1]] = each.reason
        for description in marks.descriptions:
            self._describe(description, sources)

    def first_name(self, export: Export) -> str:
        """The full name that help, repr and pickle show; "" if it has only deprecated ones."""
        return self._first_names.get(export.same_as, "")

    def _add_export(self, export: Export) -> None:
        for name in export.names:
            self._first_names.setdefault(export.same_as, f"{self.marks.package}.{name}")
            if claimed := self._claim(name, export.place):
                claimed[0].exports[claimed[1]] = export
        for name in export.deprecated:
            if claimed := self._claim(name, export.place):
                claimed[0].deprecated[claimed[1]] = export

    def _claim(self, name: str, place: str, *, create: bool = True) -> tuple[Namespace, str] | None:
        """Reserve a dotted name, and return its namespace and its last part."""
        *parents, last = name.split(".")
        namespace = self.by_name[self.marks.package]
        for parent in parents:
            if parent not in namespace.children:
                path = f"{namespace.name}.{parent}"
                if not create:
                    self.marks.refuse(place, f"no mark exports a name in {path}")
                    return None
                if not self._reserve(path, place):
                    return None
                child = Namespace(path, Description(parent, ""))
                namespace.children[parent] = self.by_name[path] = child
            namespace = namespace.children[parent]
        return (namespace, last) if self._reserve(f"{namespace.name}.{last}", place) else None

    def _reserve(self, path: str, place: str) -> bool:
        if path in self._claims:
            message = f"{path} is claimed twice: at {self._claims[path]} and at {place}"
            self.marks.refuse(place, message)
            return False
        self._claims[path] = place
        return True

    def _describe(self, description: Description, sources: Sources) -> None:
        path = ".".join(filter(None, [self.marks.package, description.name]))
        place = description.place
        for module in description.imports:
            if module not in sources.modules:
                self.marks.refuse(place, f"`imports` names {module!r}, which is not a module here")
        for name in description.unlisted_modules:
            if self._reserve(f"{path}.{name}", place) and f"{path}.{name}" not in sources.modules:
                self.marks.refuse(place, f"`unlisted_modules` names {name!r}, no module of {path}")
        for target in description.borrowed:
            module, _, name = target.rpartition(".")
            if self._reserve(f"{path}.{name}", place) and not (module and name):
                self.marks.refuse(place, f"`borrowed` names {target!r}, which is no `module.name`")
        if description.explain and description.explain.rpartition(".")[0] not in sources.modules:
            self.marks.refuse(place, f"`explain` names {description.explain!r}, in no module here")
        if path not in self.by_name:
            self.marks.refuse(place, f"no mark exports a name in {path}")
        elif earlier := self.by_name[path].description.place:
            self.marks.refuse(place, f"{path} is described twice: at {earlier} and at {place}")
        elif description.lazy and not description.name:
            self.marks.refuse(place, "the package itself cannot be lazy, only a namespace in it")
        else:
            self.by_name[path].description = description
