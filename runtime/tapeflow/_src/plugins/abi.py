"""The structs of include/tapeflow/optimizer.h. Pointers between them are plain addresses."""

from ctypes import CFUNCTYPE, POINTER, Structure, c_char_p, c_int64, c_size_t, c_void_p

VERSION = 1
SYMBOL = "tapeflow_optimizer"

Addresses, Integers = POINTER(c_void_p), POINTER(c_int64)

Add = CFUNCTYPE(c_void_p, c_void_p, c_char_p, c_size_t, Addresses, c_size_t, Integers)
Constant = CFUNCTYPE(c_void_p, c_void_p, c_char_p, c_size_t, Integers, c_void_p)
Replace = CFUNCTYPE(None, c_void_p, c_void_p, c_void_p)


class Value(Structure):
    _fields_ = (
        ("struct_size", c_size_t),
        ("node", c_void_p),
        ("dtype", c_char_p),
        ("rank", c_int64),
        ("shape", Integers),
        ("constant", c_void_p),
    )


class Node(Structure):
    _fields_ = (
        ("struct_size", c_size_t),
        ("op", c_char_p),
        ("name", c_char_p),
        ("input_count", c_size_t),
        ("inputs", Addresses),
        ("attribute_count", c_size_t),
        ("attributes", Integers),
        ("output_count", c_size_t),
        ("outputs", Addresses),
    )


class Graph(Structure):
    _fields_ = (
        ("struct_size", c_size_t),
        ("name", c_char_p),
        ("node_count", c_size_t),
        ("nodes", Addresses),
        ("output_count", c_size_t),
        ("outputs", Addresses),
        ("add", Add),
        ("constant", Constant),
        ("replace", Replace),
    )


class Optimizer(Structure):
    _fields_ = (
        ("struct_size", c_size_t),
        ("abi_version", c_int64),
        ("name", c_char_p),
        ("optimize", CFUNCTYPE(c_char_p, c_void_p, POINTER(Graph))),
        ("create", CFUNCTYPE(c_char_p, POINTER(c_void_p))),
        ("destroy", CFUNCTYPE(None, c_void_p)),
    )
