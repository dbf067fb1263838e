"""`callwright eval`: score a model on files of cases."""

import json
import sys
from contextlib import closing, redirect_stdout
from importlib.metadata import version
from pathlib import Path
from typing import Any

import click
from rich.console import Console
from rich.progress import track
from rich.table import Column, Table
from rich.text import Text

from ..errors import ConfigError
from ..evals.case_files import read_cases
from ..evals.case_tools import STUB_RESULT
from ..evals.cases import Case, ConversationCase, select_cases
from ..evals.evaluation import Evaluation, find_stubbed_tools, run_trials
from ..evals.modes import Mode, ModelFactory, list_comparable_modes
from ..evals.records import ResultsFile
from ..evals.report import build_report, build_table
from ..models.model import Model
from .exit_codes import EXIT_FAILURE, EXIT_MODEL_ERROR
from .options import add_model_options, build_model
from .terminal import escape_control_characters, print_json, truncate_line
from .toolsfile import load_tools_file

_SELF_HOSTED_SETTINGS = frozendict(temperature=0, max_tokens=512)
_MAX_PRINTED_FAILURES = 5
_UNWRAPPED_WIDTH = 1000  # columns
_FILE_PATH = click.Path(dir_okay=False, path_type=Path)


@click.command("eval")
@click.argument("files", nargs=-1, required=True, type=click.Path(exists=True, path_type=Path))
@click.option(
    "--mode",
    "mode_names",
    multiple=True,
    help="auto (the default), native, functions, a text dialect, coached, without:LEVER, uncoached, unguarded "
    "or baseline. Repeat it to compare.",
)
@click.option("--compare", is_flag=True, help="Try each calling mode on the same cases, and name the best.")
@click.option("--part", type=click.Choice(["all", "tune", "report"]), default="all", help="One half of each category.")
@click.option("--sample", type=click.IntRange(min=1), help="At most this many cases of each category.")
@click.option("--skip", type=click.IntRange(min=0), default=0, help="Skip this many cases of each category.")
@click.option(
    "--results", type=_FILE_PATH, default="eval-results.jsonl", show_default=True, help="Resumes from this file."
)
@click.option("--offline", is_flag=True, help="Ask no model: score the cases that have results.")
@click.option("--jobs", type=click.IntRange(1, 64), default=1, help="Cases at once. Times then include waiting.")
@click.option("--settings", help="Request fields as JSON. Your own server gets temperature 0 and 512 tokens.")
@click.option(
    "--baseline-prompt", type=_FILE_PATH, help="A prompt with {{ tools }} in it, or a model card that has one."
)
@click.option("--fail-under", type=click.FloatRange(0, 100), default=0, help="Exit with 1 below this mean, in percent.")
@click.option("--json", "as_json", is_flag=True, help="Print the report as JSON.")
@add_model_options
def command(files: tuple[Path, ...], mode_names: tuple[str, ...], compare: bool, model: Model, **options: Any) -> None:
    """Score a model on FILES: BFCL's files or directory, or conversations on your own tools."""
    cases = select_cases(read_cases(files), options["part"], options["sample"], options["skip"])
    if not cases:
        raise ConfigError("No case is in that part: each category needs more. Omit --part or --skip.")
    if "baseline" in mode_names and any(isinstance(case, ConversationCase) for case in cases):
        raise ConfigError("The baseline is one request, so it cannot hold a conversation. Use --mode unguarded.")
    if compare and options["offline"]:
        raise ConfigError("--compare asks the server which modes it has. With --offline, name each with --mode.")

    create_model, model_identity = _create_model_factory(model, options["settings"])
    if compare:
        mode_names = (*list_comparable_modes(create_model), *mode_names)
    unique_names = dict.fromkeys(mode_names or ["auto"])
    modes = [Mode.from_name(name, create_model, options["baseline_prompt"]) for name in unique_names]
    evaluation = Evaluation(cases, modes, model_identity, ResultsFile(options["results"]))
    if options["offline"]:
        cases = _select_completed_cases(evaluation)
    else:
        with redirect_stdout(sys.stderr):  # tools may print
            _run_evaluation(evaluation, options["jobs"])

    outcomes_by_mode = evaluation.collect_outcomes(cases)
    report = {"model": model.name, "settings": modes[0].model.settings, **build_report(cases, outcomes_by_mode)}
    if options["as_json"]:
        print_json(report)
    else:
        _print_report(report)
    if all(outcome.should_retry for outcomes in outcomes_by_mode.values() for outcome in outcomes):
        sys.exit(EXIT_MODEL_ERROR)
    if round(report["modes"][report["best"]]["mean"] * 100, 9) < options["fail_under"]:
        sys.exit(EXIT_FAILURE)


def _create_model_factory(model: Model, settings_json: str | None) -> tuple[ModelFactory, list[Any]]:
    """Return a factory for `model` in any dialect, and the values that identify it in the results file."""
    parameters = click.get_current_context().params
    name = parameters["model"]
    base_url = parameters["base_url"]
    api = parameters["api"]
    default_dialect = parameters["dialect"]
    settings = {}
    if settings_json:
        settings = _parse_settings(settings_json)
    elif base_url or model.profile.is_self_hosted:
        settings = dict(_SELF_HOSTED_SETTINGS)

    def create_model(dialect: str | None) -> Model:
        return build_model(name, base_url, dialect=dialect or default_dialect, api=api, settings=settings)

    server_url = base_url
    if not server_url and name.partition(":")[0] != "local":  # the embedded server's port differs for each run
        server_url = model.endpoint.base_url
    return create_model, [version("callwright"), name, server_url or None, api, default_dialect, settings]


def _parse_settings(text: str) -> dict[str, Any]:
    try:
        return {**json.loads(text)}
    except ValueError, TypeError:
        raise ConfigError("""--settings must be a JSON object, such as '{"temperature": 0}'.""") from None


def _select_completed_cases(evaluation: Evaluation) -> list[Case]:
    cases = evaluation.list_completed_cases()
    if not cases:
        raise ConfigError("No case has results for this model and these modes. Check --results, or drop --offline.")
    missing_count = len(evaluation.cases) - len(cases)
    if missing_count:
        click.echo(f"{missing_count} of {len(evaluation.cases)} cases have no results yet, and are left out.", err=True)
    return cases


def _run_evaluation(evaluation: Evaluation, job_count: int) -> None:
    trials = evaluation.list_pending_trials()
    total_count = len(evaluation.cases) * len(evaluation.modes)
    reused_count = total_count - len(trials)
    if reused_count:
        click.echo(f"Reusing {reused_count} of {total_count} results from {evaluation.results.path}.", err=True)
    if not trials:
        return
    stubbed_names = find_stubbed_tools(trials, load_tools_file)
    if stubbed_names:
        click.echo(
            f"These may have side effects, so they answer {STUB_RESULT!r} and do not run: "
            f"{truncate_line(', '.join(sorted(stubbed_names)))}. "
            'Declare effect="read", or set "results" or "run_writes" in the case.',
            err=True,
        )
    for mode in evaluation.modes:
        mode.prepare_model()
    with closing(run_trials(trials, load_tools_file, job_count)) as outcomes:
        for outcome in track(outcomes, "Running", len(trials), console=Console(stderr=True)):
            evaluation.results.append_outcome(outcome)


def _print_report(report: dict[str, Any]) -> None:
    click.echo(f"{_render_table(report)}In brackets: the 95% confidence interval.")
    for name, summary in report["modes"].items():
        _print_failures(name, summary)
    if len(report["modes"]) == 1:
        return
    line = f"Best: {report['best']}"
    if report["within_noise_of_best"]:
        line += f", within noise of {', '.join(report['within_noise_of_best'])}"
    click.echo(f"{line}.")


def _render_table(report: dict[str, Any]) -> str:
    table = Table("", *(Column(Text(name), justify="right") for name in report["modes"]))
    for section in build_table(report):
        for row in section:
            table.add_row(*(Text(escape_control_characters(cell)) for cell in row))
        table.add_section()
    console = Console(width=None if sys.stdout.isatty() else _UNWRAPPED_WIDTH)
    with console.capture() as capture:  # click can print in an ASCII locale, and rich cannot
        console.print(table)
    return capture.get()


def _print_failures(mode_name: str, summary: dict[str, Any]) -> None:
    failures = list(summary["wrong"].items())
    for case_id, failure in failures[:_MAX_PRINTED_FAILURES]:
        click.echo(truncate_line(f"{case_id} ({mode_name}), {failure}: {summary['why'][case_id]}"))
    if len(failures) > _MAX_PRINTED_FAILURES:
        click.echo(f"--json lists all {len(failures)} wrong cases.")
    if summary["first_error"]:
        click.echo(f"The first error in {mode_name}: {truncate_line(summary['first_error'])}")
