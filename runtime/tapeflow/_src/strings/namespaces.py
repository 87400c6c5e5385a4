"""Describes the namespaces of text. It is parsed, and never imported."""

from tapeflow._src.export import namespace

namespace("strings", doc="Ops on strings.", lazy=True, lazy_functions=True)
namespace("lookup", doc="Tables from keys to values.", lazy=True)
namespace("lookup.experimental", doc="Tables that can change.")
namespace("ragged", doc="Tensors whose rows differ in length.", lazy=True, lazy_functions=True)
namespace("sparse", doc="Tensors that list their elements.", lazy=True, lazy_functions=True)
