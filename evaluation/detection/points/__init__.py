"""Score points against lesions by the free-response ROC curve (FROC), as LUNA16 does."""
