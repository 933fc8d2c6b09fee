"""The public types for uploading, and for writing an uploader of the app's own."""

from hushcount.delivery.address import check_url
from hushcount.delivery.upload import FlushResult, FlushStatus
from hushcount.delivery.uploader import CONTENT_TYPE, Response, Uploader

__all__ = ["CONTENT_TYPE", "FlushResult", "FlushStatus", "Response", "Uploader", "check_url"]
