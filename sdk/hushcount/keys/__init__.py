"""Where a store's key comes from. Nothing here falls back to a key beside the file."""

from hushcount.keys.provider import Provider, Raw
from hushcount.keys.system import platform, state_path

__all__ = ["Provider", "Raw", "platform", "state_path"]
