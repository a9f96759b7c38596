"""Write pipelets: your own steps in a Sluice issuer."""

from sluice._pipelet import Item, PipeletV1, require

__all__ = ["Item", "PipeletV1", "require"]
