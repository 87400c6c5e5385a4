"""The hand-written stub against the native module. mypy's stubtest cannot read nanobind's."""

import ast
import importlib.resources

import pytest

from tapeflow import _native

STUB = ast.parse((importlib.resources.files("tapeflow") / "_native.pyi").read_text("utf-8"))
CLASSES = {node.name: node for node in STUB.body if isinstance(node, ast.ClassDef)}


def declared(node):
    names = (getattr(each, "target", each) for each in node.body)
    return {getattr(each, "id", getattr(each, "name", "__doc__")) for each in names}


def ordinary(names):
    return {name for name in names if not name.startswith("__")}


def test_the_module_has_the_declared_names():
    assert ordinary(declared(STUB)) == ordinary(vars(_native))


@pytest.mark.parametrize("name", CLASSES)
def test_a_class_has_the_declared_members(name):
    owner = getattr(_native, name)
    present = [each for each in vars(owner) if hasattr(owner, each)]  # Not what is marked lacking.
    inherited = set(dir(owner.__base__))  # An override needs no declaration.
    assert ordinary(declared(CLASSES[name])) - inherited == ordinary(present) - inherited


def test_tensors_have_the_declared_operators():
    # Python 3.11 has the buffer protocol, but not the method.
    members = (declared(CLASSES["Operand"]) | declared(CLASSES["Tensor"])) - {"__buffer__"}
    assert members <= set(dir(_native.Tensor))
