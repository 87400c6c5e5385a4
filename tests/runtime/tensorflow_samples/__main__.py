import contextlib
import tempfile
import zipfile
from pathlib import Path

import numpy as np
import tensorflow as tf

from tensorflow_samples import ARCHIVE, SAMPLES, answers_of

with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
    for name, sample in SAMPLES.items():
        sample.save(tf, name)
        if hasattr(sample, "use"):
            np.savez(f"{name}.npz", *answers_of(tf, sample, name))
    with zipfile.ZipFile(ARCHIVE, "w", zipfile.ZIP_LZMA) as archive:
        for path in sorted(Path().rglob("*")):
            if path.is_file() and path.name not in ("keras_metadata.pb", "fingerprint.pb"):
                archive.write(path)
