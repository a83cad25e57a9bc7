"""Run other people's code without network, privileges or any sight of the host, and within limits.

`description` says what goes in and what comes out, `images` checks an image's archive, and `engines` runs it.
"""
