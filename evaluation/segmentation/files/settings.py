"""The settings that say how the files of a segmentation task are named and read."""

from evaluation.contract import Settings


class FileSettings(Settings):
    """The part of a segmentation task's settings that concerns its files."""
