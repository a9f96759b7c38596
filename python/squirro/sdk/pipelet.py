"""The longer path by which older Squirro pipelets import the base class."""

from sluice import PipeletV1

__all__ = ["PipeletV1"]
