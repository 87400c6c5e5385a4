"""tf.function, its cache of traces, and graphs as users see them."""

from tapeflow._src.base.errors import machinery

machinery(__name__)
