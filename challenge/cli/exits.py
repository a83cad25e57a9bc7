"""The statuses that commands exit with."""

OUR_FAULT, WRONG_USE, INVALID = 1, 2, 3
