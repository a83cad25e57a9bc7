#!/usr/bin/env python
"""Run Django's own commands, with the same settings and data folder as `medalist serve`."""

import os
import sys

if __name__ == "__main__":
    os.environ.setdefault("DJANGO_SETTINGS_MODULE", "challenge.settings")
    from django.core.management import execute_from_command_line

    execute_from_command_line(sys.argv)
