"""Graphs as JSON data, for files and for workers."""

from tapeflow._src.base.errors import machinery

machinery(__name__)
