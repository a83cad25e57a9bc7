"""The generator: one module for each task, which makes its study, its gold and a perfect solution."""
