"""Run the `medalist` command as `python -m challenge.cli`."""

from challenge.cli import main

main()
