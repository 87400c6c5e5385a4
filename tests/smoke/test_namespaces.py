"""The installed package shows its public names and nothing else."""

import importlib
import inspect
import pickle
import pydoc
from pathlib import Path
from types import ModuleType

import pytest

import tapeflow as tf


def namespaces(module=tf):
    yield module
    for name in module.__all__:
        if isinstance(member := getattr(module, name), ModuleType):
            yield from namespaces(member)


def definitions():
    members = (getattr(module, name) for module in namespaces() for name in module.__all__)
    return [each for each in members if inspect.isfunction(each) or inspect.isclass(each)]


@pytest.mark.parametrize("module", list(namespaces()), ids=lambda module: module.__name__)
def test_a_namespace_shows_exactly_its_all(module):
    assert dir(module) == sorted(module.__all__)
    loaded = {name: getattr(module, name) for name in module.__all__}  # some load on first use
    assert {name for name in vars(module) if not name.startswith("_")} == set(loaded)
    assert importlib.import_module(module.__name__) is module


@pytest.mark.parametrize("name", ["python", "core", "compiler", "np"])
def test_no_implementation_shows(name):
    assert not hasattr(tf, name)
    with pytest.raises(ModuleNotFoundError):
        importlib.import_module(f"tapeflow.{name}")


def test_repr_and_pickle_use_public_names():
    for each in definitions():
        assert "._" not in f"{each.__module__}.{each.__qualname__}", each
        assert pickle.loads(pickle.dumps(each)) is each


def test_help_uses_public_names():
    pages = {each.__name__: pydoc.plain(pydoc.render_doc(each)) for each in definitions()}
    assert [name for name, page in pages.items() if "tapeflow._" in page] == []


def test_methods_are_in_the_module_of_their_class():
    """Newer versions of `help` show it if they are not."""
    for owner in filter(inspect.isclass, definitions()):
        methods = filter(inspect.isfunction, vars(owner).values())
        assert [each for each in methods if "tapeflow._" in each.__module__] == []


def test_a_misspelt_name_suggests_the_right_one():
    with pytest.raises(AttributeError, match=r"Did you mean tapeflow\.matmul\?"):
        _ = tf.matmull
    with pytest.raises(AttributeError, match=r"Did you mean tapeflow\.nn\.relu\?"):
        _ = tf.relu


def test_a_name_that_is_out_of_scope_says_so():
    with pytest.raises(AttributeError, match=r"tapeflow\.compat\.v1 is not supported: \w"):
        _ = tf.compat.v1


@pytest.mark.parametrize("name", ["py.typed", "_native.pyi"])
def test_types_are_shipped(name):
    assert Path(tf.__file__).with_name(name).is_file()
