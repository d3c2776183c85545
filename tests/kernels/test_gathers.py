"""Short vectors, against NumPy."""

import numpy as np
import pytest

from tigermatch.kernels import gathers
from tigermatch.kernels.gathers import SHORT
from tigermatch.kernels.jit import hot


@hot
def copy_indices(source, offset, out):
    gathers.store_short(out, 0, gathers.load_indices(source, offset))


@hot
def look_up(table, square, out):
    for k in range(SHORT):
        gathers.store_short(out[0], k * SHORT, gathers.gather(table, square, k, SHORT))
    gathers.transpose_square(square, 0)
    for k in range(SHORT):
        values, lanes = gathers.load_short(table, 0), gathers.load_short(square, k * SHORT)
        gathers.store_short(out[1], k * SHORT, gathers.permuted(values, lanes))


@pytest.mark.parametrize("dtype", [np.uint8, np.int64])
def test_nothing_is_read_past_the_end_of_an_array(dtype):
    source, out = np.arange(200, 250, dtype=dtype)[:20], np.empty(SHORT, np.int32)
    for offset in range(len(source)):
        copy_indices(source, offset, out)
        assert out.tolist() == source.take(offset + np.arange(SHORT), mode="clip").tolist()


def test_a_gather_and_a_permutation_look_up_the_columns_of_a_square():
    random = np.random.default_rng(0)
    table = random.random(SHORT, np.float32)
    square = random.integers(SHORT, size=(SHORT, SHORT), dtype=np.int32)
    out = np.empty((2, SHORT, SHORT), np.float32)
    look_up(table, square.copy(), out)
    assert (out == table[square.T]).all()
