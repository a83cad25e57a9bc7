"""Three small kinds, in a distribution of their own."""

import os

# Tests imitate an upgrade with TOY_VERSION, which a verifier's process gets only if it is listed here.
os.environ.setdefault("MEDALIST_PASS_TO_VERIFIERS", "TOY_VERSION")
