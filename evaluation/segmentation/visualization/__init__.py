"""Pictures of the slices in which a predicted label map differs most from the ground truth."""
