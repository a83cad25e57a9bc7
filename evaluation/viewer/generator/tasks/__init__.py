"""One study generator for each viewer task.

Each module has `make`, which builds the task from a seed, and `pictures`, which illustrates it in the manual.
"""
