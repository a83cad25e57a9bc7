"""3D phantoms of the human body and its organs, built from signed distance functions."""
