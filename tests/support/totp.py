"""An authenticator app: RFC 6238 with SHA-1, sharing no code with the site."""

import base64
import hmac
import time


def code_at(key, seconds):
    digest = hmac.digest(base64.b32decode(key), (int(seconds) // 30).to_bytes(8), "sha1")
    start = digest[19] % 16
    return str(int.from_bytes(digest[start : start + 4]) % 2**31)[-6:].zfill(6)


def code(key, periods_ahead=0):
    return code_at(key, time.time() + 30 * periods_ahead)
