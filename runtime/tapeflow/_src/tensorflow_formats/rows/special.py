"""Rarer functions of each element, and scans."""

from tapeflow._src.ops.formulas import cumulative_logsumexp, ndtri
from tapeflow._src.tensorflow_formats.table import row

row("Ndtri(x) -> y", ndtri)
row("CumulativeLogsumexp(x, axis; exclusive=False, reverse=False) -> out", cumulative_logsumexp)
