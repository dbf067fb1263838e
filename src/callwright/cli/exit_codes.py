"""The exit codes that every command uses."""

from ..errors import ConfigError, ModelError
lazy from ..results import Result

EXIT_SUCCESS = 0
EXIT_FAILURE = 1
EXIT_USAGE_ERROR = 2
EXIT_MODEL_ERROR = 3
EXIT_INCOMPLETE = 4
EXIT_INTERRUPTED = 130


def get_exit_code(outcome: Result | BaseException) -> int:
    """Return the exit code for a run that ended in `outcome`."""
    if isinstance(outcome, ConfigError):
        return EXIT_USAGE_ERROR
    if isinstance(outcome, ModelError):
        return EXIT_MODEL_ERROR
    if isinstance(outcome, BaseException):
        return EXIT_FAILURE
    has_unknown_outcome = any(call.status == "unknown" for call in outcome.calls)
    if has_unknown_outcome or outcome.stop_reason in ("step_limit", "length"):
        return EXIT_INCOMPLETE
    return EXIT_SUCCESS
