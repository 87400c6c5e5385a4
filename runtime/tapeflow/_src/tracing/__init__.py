"""Turning ops into the nodes of a graph, and a graph into ops again."""

from tapeflow._src.base.errors import machinery

machinery(__name__)
