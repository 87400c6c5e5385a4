import pytest

import tapeflow as tf


@pytest.fixture
def fuses_small_chains(monkeypatch):
    monkeypatch.setattr("tapeflow._src.passes.fusion._ENOUGH_STEPS", 2)


@pytest.fixture(autouse=True)
def default_optimizer():
    yield
    settings = tf.config.optimizer
    settings.set_experimental_options(dict.fromkeys(settings.get_experimental_options()))
    for name in settings.registered_passes():
        settings.unregister_pass(name)
