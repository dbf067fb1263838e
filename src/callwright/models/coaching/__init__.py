"""Lead a small model through a step, where left alone it would guess, repeat itself or echo results."""

from .coach import BarePrompt, Coach, Constraint
from .families import FAMILIES, Family, create_coach
from .levers import LEVERS

__all__ = ["FAMILIES", "LEVERS", "BarePrompt", "Coach", "Constraint", "Family", "create_coach"]
