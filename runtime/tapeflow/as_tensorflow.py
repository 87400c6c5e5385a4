"""Importing this module makes `import tensorflow` give tapeflow, in this process.

So do `python -m tapeflow.as_tensorflow script.py` and `pytest -p tapeflow.as_tensorflow`.
"""

from tapeflow._src.as_tensorflow.importing import stand_in as _stand_in

__all__: list[str] = []

_stand_in()

if __name__ == "__main__":
    from tapeflow._src.as_tensorflow.running import main as _main

    _main()
