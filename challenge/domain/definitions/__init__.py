"""Create, change, copy, import and export whole challenges from their definitions."""
