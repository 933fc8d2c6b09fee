"""Where a store's key comes from. Nothing here falls back to a key beside the file."""

from hushcount.keys.provider import Provider, Raw

__all__ = ["Provider", "Raw"]
