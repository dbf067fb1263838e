"""Require a trusted origin for the values that decide where a call's effect goes. No model, no I/O."""

from .checker import ProvenanceChecker

__all__ = ["ProvenanceChecker"]
