import subprocess
import sys
from datetime import datetime

import numpy as np
import pandas as pd
import polars as pl
import pytest
from mlxtend.preprocessing import TransactionEncoder

from tests import naive
from tests.window.test_miner import closed
from tidemine import InputError, Miner

BASKETS = [["a", "b"], [], ["b"], ["a", "b", "c"], ["c"], []]
ENCODER = TransactionEncoder().fit(BASKETS)
DENSE = pd.DataFrame(ENCODER.transform(BASKETS), columns=ENCODER.columns_)
MATRIX = ENCODER.transform(BASKETS, sparse=True)

SHAPES = {
    "pandas lists": lambda: pd.Series(BASKETS, index=range(9, 3, -1)),
    "pandas arrays": lambda: pl.Series(BASKETS).to_pandas(),
    "pandas arrow": lambda: pl.Series(BASKETS).to_pandas(use_pyarrow_extension_array=True),
    "pandas missing items": lambda: pd.Series([[*b, pd.NA, np.nan] for b in BASKETS]),
    "polars lists": lambda: pl.Series([[*basket, None] for basket in BASKETS]),
    "bools": lambda: DENSE,
    "ints": lambda: DENSE.astype(int).set_index(pd.Index(list("uvwxyz"))),
    "floats with gaps": lambda: DENSE.astype(float).where(DENSE),
    "nullable": lambda: DENSE.astype("boolean").where(DENSE),
    "nullable ints": lambda: DENSE.astype("Int64").where(DENSE),
    "objects": lambda: DENSE.astype(object).where(DENSE),
    "padded labels": lambda: DENSE.rename(columns=" {} ".format),
    "sparse": lambda: pd.DataFrame.sparse.from_spmatrix(MATRIX, columns=ENCODER.columns_),
    "sparse floats": lambda: pd.DataFrame.sparse.from_spmatrix(MATRIX * 1.0, columns=list("abc")),
    "sparse filled with true": lambda: DENSE.astype(pd.SparseDtype(bool, True)),
    "polars bools": lambda: pl.from_pandas(DENSE),
    "polars with nulls": lambda: pl.from_pandas(DENSE.astype("boolean").where(DENSE)),
}


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("window", [3, 6])
def test_frames_and_columns_give_what_lists_give(shape, window):
    snapshot = Miner(window=window, min_count=1).update(SHAPES[shape]())
    assert (snapshot.size, closed(snapshot)) == (window, naive.closed(BASKETS[-window:], 1))


@pytest.mark.parametrize("library", [pd, pl])
@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({"items": [["a"], ["b", "c"]]}, "'items'.*pass that column alone"),
        ({"items": [[1], [0]]}, "'items'.*pass that column alone"),
        ({"a": [1, 0], "item": ["1", "0"]}, "'item' does not hold True and False"),
        ({"a": [1, 0], "invoice": [1, 536365]}, "'invoice' holds 536365"),
    ],
)
def test_frame_that_is_not_one_hot_is_refused(library, columns, message):
    with pytest.raises(InputError, match=message):
        Miner().update(library.DataFrame(columns))


def test_sparse_matrix_is_refused():
    with pytest.raises(InputError, match="put it in a DataFrame"):
        Miner().update(MATRIX)


@pytest.mark.parametrize("zone", [None, "Asia/Tokyo"])
@pytest.mark.parametrize("convert", [lambda frame: frame, pl.from_pandas], ids=["pandas", "polars"])
def test_ids_and_times_may_be_columns(zone, convert):
    times = pd.to_datetime(["2024-05-01 09:00", "2024-05-01 09:10", "2024-05-01 09:20"], utc=True)
    columns = {"items": [["a"], ["b"], ["c"]], "id": [1, 2, 2], "time": times.tz_convert(zone)}
    frame, miner = convert(pd.DataFrame(columns)), Miner(window="1h", min_count=1)
    assert miner.update(frame["items"], ids=frame["id"], times=frame["time"]).size == 2
    snapshot = miner.update([[]], times=[datetime(2024, 5, 1, 10, 5)])
    assert closed(snapshot) == {frozenset("c"): 1}


def test_miner_imports_neither_library():
    code = "import sys, tidemine.miner; sys.exit(bool({'pandas', 'polars'} & {*sys.modules}))"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
