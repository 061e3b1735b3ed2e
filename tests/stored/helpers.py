import hashlib
from pathlib import Path

import pandas as pd


def assert_same_answers(new, old):
    """A later release may add columns. Another processor may round differently."""
    pd.testing.assert_frame_equal(new[old.columns], old, check_dtype=False, atol=1e-3)


def digest(folder):
    total = hashlib.sha256()
    for path in sorted(folder.rglob("*"), key=Path.as_posix):
        total.update(path.read_bytes() if path.is_file() else b"")
    return total.hexdigest()
