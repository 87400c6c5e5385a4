import os

from setuptools import Extension, setup

abi3 = "TINY_ABI3" in os.environ
setup(
    ext_modules=[Extension("tiny._native", ["src/native.c"], py_limited_api=abi3)],
    options={"bdist_wheel": {"py_limited_api": "cp311"}} if abi3 else {},
)
