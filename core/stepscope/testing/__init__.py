"""Checks for users' own tests. They need no test framework."""

from stepscope.testing.conformance import check_store
from stepscope.testing.replaying import check_replay

__all__ = ["check_replay", "check_store"]
