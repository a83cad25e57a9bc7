"""Turn images into feature vectors with pretrained encoders, and cache those of the ground truth."""
