import secrets
from base64 import b32encode


def short_id() -> str:
    """Twelve random characters (60 bits) that fit a button, a nonce and a sentence."""
    return b32encode(secrets.token_bytes(8))[:12].decode().lower()
