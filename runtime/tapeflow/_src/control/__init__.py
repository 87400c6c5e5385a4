"""The nodes that hold graphs, with their gradients."""

from tapeflow._src.base.errors import machinery

machinery(__name__)
