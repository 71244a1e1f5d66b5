"""The public names."""

from outlive.errors import OutliveError

__all__ = ["OutliveError"]
