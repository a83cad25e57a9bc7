"""Rank teams by their per-case scores, and test which differences between them are significant."""

from evaluation.ranking.schemes import SCHEMES, Scheme
from evaluation.ranking.standings import Ranking, Standing, rank
from evaluation.ranking.table import Table

__all__ = ["SCHEMES", "Ranking", "Scheme", "Standing", "Table", "rank"]
