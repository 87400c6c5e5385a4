"""A wheel's entry_points.txt, read as strictly as PyPI and the installers do."""

import configparser
import re
from dataclasses import dataclass

_REFERENCE = re.compile(
    r"(?P<module>[\w.]+)\s*(?::\s*(?P<attribute>[\w.]+)\s*)?(?:\[(?P<extras>.*)\])?\s*"
)


@dataclass(frozen=True)
class EntryPoint:
    """`module` is empty where a plugin group holds something other than an object reference."""

    group: str
    name: str
    value: str
    module: str = ""
    attribute: str = ""
    extras: tuple[str, ...] = ()

    @property
    def is_script(self) -> bool:
        return self.group in ("console_scripts", "gui_scripts")


class _Parser(configparser.ConfigParser):
    def optionxform(self, optionstr: str) -> str:
        return optionstr


def parse_entry_points(text: bytes) -> tuple[EntryPoint, ...]:
    """Raises ValueError with the cause if PyPI or an installer would refuse the file."""
    parser = _Parser(delimiters=["="], interpolation=None)
    try:
        parser.read_string(text.decode(), "entry_points.txt")
    except configparser.Error as error:
        raise ValueError(" ".join(str(error).split())) from error
    return tuple(
        _entry_point(group, name, value)
        for group in parser.sections()
        for name, value in parser.items(group)
    )


def _entry_point(group: str, name: str, value: str) -> EntryPoint:
    module = attribute = extras = ""
    if match := _REFERENCE.fullmatch(value):
        module, attribute, extras = match.groups("")
    entry = EntryPoint(group, name, value, module, attribute, tuple(re.findall(r"[\w.-]+", extras)))
    if entry.is_script and not re.fullmatch(r"[\w.-]+", name):
        raise ValueError(f"the script name {name!r} may hold only word characters, . and -")
    if entry.is_script and not attribute:
        raise ValueError(f"the script {name} must be written module:function, not {value!r}")
    return entry
