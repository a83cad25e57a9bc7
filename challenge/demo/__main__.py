"""Fill a running site with example challenges and simulated teams.

The command `medalist demo` runs this module.
"""

import signal
import sys

import django

if __name__ == "__main__":
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    django.setup()
    from challenge.demo.seeding import seed

    seed(site_url=sys.argv[1])
