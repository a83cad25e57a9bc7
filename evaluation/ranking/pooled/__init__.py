"""Bootstrap statistics for pooled metrics, such as AUROC, which have no per-case values."""
