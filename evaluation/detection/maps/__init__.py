"""Score detection maps against lesion masks by average precision and AUROC, as PI-CAI does."""
