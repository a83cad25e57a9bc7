"""A loop asks the system for no memory, however deep in the call stack it runs."""

import resource

from evaluation.runtime.call_stack import reserve_stack

CALLS = 1_000


def page_faults():
    return resource.getrusage(resource.RUSAGE_THREAD).ru_minflt


def do_nothing():
    pass


def faults_of_a_loop(depth):
    if depth:
        return faults_of_a_loop(depth - 1)
    before = page_faults()
    for _ in range(CALLS):
        do_nothing()
    return page_faults() - before


def test_no_depth_makes_each_call_take_a_new_block_of_the_stack():
    # Without the reserve, CPython 3.11 has a page fault for each call at one of these depths.
    assert max(map(reserve_stack(faults_of_a_loop), range(500))) < CALLS / 10
