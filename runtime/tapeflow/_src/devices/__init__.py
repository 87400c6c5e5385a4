"""Logical, parallel and remote devices."""

from tapeflow._src.base.errors import machinery

machinery(__name__)
