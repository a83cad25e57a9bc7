"""Voxel grids, and label maps that store only their non-empty blocks of voxels."""
