"""Graphs as data: their nodes, what is known of their values, and how they are stored."""

from tapeflow._src.base.errors import machinery

machinery(__name__)
