"""The largest inner product of each vector with any of many others, by matrix products of bounded size."""

import numpy as np

from pytest_modeleval.core.arrays import Floats, Ints

_OWN_ROWS = 1024
_OTHER_ROWS = 4096


class Nearest:
    """For each of `count` vectors, the best product so far and the row that gave it."""

    def __init__(self, count: int) -> None:
        self.products = np.full(count, -np.inf)
        self.rows = np.zeros(count, np.int64)

    def offer(self, own: Floats, own_rows: Ints, others: Floats, first_row: int) -> None:
        """`own` holds the vectors at `own_rows`, and `others` those from `first_row` on."""
        for start in range(0, len(own), _OWN_ROWS):
            vectors = own[start : start + _OWN_ROWS]
            places = own_rows[start : start + _OWN_ROWS]
            for offset in range(0, len(others), _OTHER_ROWS):
                products = vectors @ others[offset : offset + _OTHER_ROWS].T
                best = products.argmax(1)
                largest = products[np.arange(len(best)), best]
                better = largest > self.products[places]
                self.products[places[better]] = largest[better]
                self.rows[places[better]] = best[better] + first_row + offset
