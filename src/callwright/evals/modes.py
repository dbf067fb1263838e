"""The ways of calling a model that can be compared."""

import contextlib
import os
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from ..concurrency.sync_bridge import run_sync
from ..dialects import detect_dialect, list_dialect_names
from ..errors import ConfigError
from ..models.coaching import BarePrompt
from ..models.model import Model
from .baselines import load_baseline_prompt

_DISABLED_LEVERS_VARIABLE = "CALLWRIGHT_LEVERS_OFF"
_ABLATION_PREFIX = "without:"
_BUILT_IN_MODES = ("auto", "coached", "uncoached", "unguarded", "baseline")

type ModelFactory = Callable[[str | None], Model]  # takes a dialect, or None for the one that the user chose


@dataclass
class Mode:
    name: str
    model: Model
    baseline_prompt: str = ""

    @classmethod
    def from_name(cls, name: str, create_model: ModelFactory, baseline_prompt_path: Path | None = None) -> Mode:
        if name == "baseline":
            return cls(name, create_model("native"), load_baseline_prompt(baseline_prompt_path))
        if name in _BUILT_IN_MODES or name.startswith(_ABLATION_PREFIX):
            return cls(name, create_model(None))
        if name in ("native", "functions", *list_dialect_names()):
            return cls(name, create_model(name))
        choices = ", ".join([*_BUILT_IN_MODES, "without:LEVER", "native", "functions"])
        raise ConfigError(f"There is no mode {name!r}. Use {choices}, or a dialect from `callwright prompt-format`.")

    @property
    def ablated_levers(self) -> str:
        """The comma-separated levers that this mode's name disables."""
        return self.name.partition(_ABLATION_PREFIX)[2]

    @property
    def disabled_levers(self) -> str:
        """`ablated_levers`, after those that the environment disables for every mode."""
        return ",".join(filter(None, (os.environ.get(_DISABLED_LEVERS_VARIABLE), self.ablated_levers)))

    def prepare_model(self) -> None:
        """Start the model and configure its coach, so that no case's time includes that."""
        model = self.model
        requires_coach = self.name == "coached" or self.name.startswith(_ABLATION_PREFIX)
        removes_coach = self.name in ("uncoached", "unguarded")
        run_sync(lambda _: model.prepare())
        if (requires_coach or removes_coach) and _is_unidentified(model):
            run_sync(lambda _: model.detect_server_capabilities())
        if requires_coach and not model.coach:
            raise ConfigError(f"This model gets no coaching, so it has no mode {self.name!r}. Use --mode auto.")
        if self.ablated_levers:
            model.disable_levers(self.ablated_levers)
        elif self.name == "unguarded" and model.coach:
            model.coach = BarePrompt()
        elif removes_coach:
            model.coach = None


def _is_unidentified(model: Model) -> bool:
    """Whether the server is known only by its URL, and so may turn out to run a coached model."""
    return model.profile.is_self_hosted and not model.profile.base_url


def list_comparable_modes(create_model: ModelFactory) -> list[str]:
    """Return the modes of `--compare`: both native forms, the model's text dialect and a general one, and coaching."""
    mode = Mode("coached", create_model("auto"))
    with contextlib.suppress(ConfigError):  # the model has no coach; any other error recurs in the run
        mode.prepare_model()
    model = mode.model
    if model.api not in ("chat", "completions"):
        return ["native"]
    names = ["native", "functions"]
    names += [dialect.name for dialect in (model.dialect, detect_dialect("")) if dialect]
    if model.coach:
        names.append("coached")
    return names
