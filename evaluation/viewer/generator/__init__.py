"""Generate synthetic DICOM studies from a seed, with the ground truth and a perfect solution for each task.

`tasks` has one generator for each task. They build on `anatomy` (3D phantoms), `modalities` (simulated
scanners), `xray` (2D projections) and `exports` (the files that viewers save).
"""
