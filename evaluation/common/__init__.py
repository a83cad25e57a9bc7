"""Code that several task kinds share, such as cleaning a language model's output and writing pictures."""
