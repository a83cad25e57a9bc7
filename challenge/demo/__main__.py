"""Seeds the demo beside a running site. `medalist demo` comes here."""

import signal
import sys

import django

if __name__ == "__main__":
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    django.setup()
    from challenge.demo.seeding import seed

    seed(address=sys.argv[1])
