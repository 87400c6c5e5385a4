"""Graphs as data: their nodes, and what is known of their values."""

from tapeflow._src.base.errors import machinery

machinery(__name__)
