"""These tests need no cluster or one of their own, so they are apart from those that share one."""

from devices.conftest import _ray_token, _three_cpus_and_default_settings  # noqa: F401
