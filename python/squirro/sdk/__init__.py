"""The names that a pipelet written for Squirro imports."""

from sluice import PipeletV1, require
from sluice._files import Files

FileReader = Files

__all__ = ["FileReader", "PipeletV1", "require"]
