"""The clinical rules that the viewer tasks use, such as RECIST and Lung-RADS, as pure functions."""
