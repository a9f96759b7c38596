"""The names that a pipelet written for Squirro imports."""

from sluice import PipeletV1, require

__all__ = ["PipeletV1", "require"]
