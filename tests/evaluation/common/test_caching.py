"""Threads that score different cases must not wait for each other's cached values."""

import threading
from concurrent.futures import ThreadPoolExecutor

from evaluation.common.caching import unlocked_cached_property


def test_two_objects_compute_their_values_at_the_same_time_and_only_once():
    both_computing, computed = threading.Barrier(2, timeout=10), []

    class Square:
        def __init__(self, side):
            self.side = side

        @unlocked_cached_property
        def area(self):
            both_computing.wait()
            computed.append(self.side)
            return self.side**2

    squares = [Square(2), Square(3)]
    with ThreadPoolExecutor(2) as pool:
        assert list(pool.map(lambda square: square.area, squares)) == [4, 9]
    assert [square.area for square in squares] == [4, 9]
    assert sorted(computed) == [2, 3]
