"""Find, read and write the files of a segmentation task: label maps, and the scans behind them."""
