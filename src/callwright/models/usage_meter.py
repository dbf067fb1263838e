"""Add up the usage of every attempt that one step makes, failed ones included."""

from ..usage import NO_USAGE, Usage


class UsageMeter:
    """`usage` is one step's total: a single term, labelled with its model."""

    __slots__ = ("_model_label", "usage")

    def __init__(self, model_label: str) -> None:
        self.usage = NO_USAGE
        self._model_label = model_label

    def add_attempt(self, usage: Usage) -> None:
        if self.usage is not NO_USAGE:
            usage += self.usage
        self.usage = usage.merge_steps(self._model_label)
