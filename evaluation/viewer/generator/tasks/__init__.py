"""One generator of synthetic DICOM studies for each viewer task.

Each module has `make`, which builds the task from a random seed, and `pictures`, which draws example images
for the project's documentation.
"""
