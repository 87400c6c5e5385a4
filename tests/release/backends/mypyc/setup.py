from mypyc.build import mypycify
from setuptools import setup

setup(py_modules=["tiny"], ext_modules=mypycify(["tiny.py"]))
