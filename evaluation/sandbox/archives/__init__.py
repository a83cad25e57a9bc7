"""Read and unpack the archives of images and of weights."""
