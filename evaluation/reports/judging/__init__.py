"""Asking a language model to compare two reports."""
