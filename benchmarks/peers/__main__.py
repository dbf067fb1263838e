"""Time callwright against its peers: pip install -r benchmarks/requirements.txt; python -m benchmarks.peers

Each round starts one process for each contender, and the contenders alternate at each workload. A result
is the median of all the runs' medians. It is the client's CPU time, on all threads, unless named.
"""

import argparse
import compileall
import contextlib
import json
import os
import platform
import statistics
import subprocess
import sys
import sysconfig
from collections import defaultdict
from importlib import metadata, util
from pathlib import Path

from . import report
from .contenders import CONTENDERS, FRAMEWORKS
from .loopback import ROOT, start_server_process
from .worker import CPU_LIMIT_SECONDS
from .workloads import WORKLOADS

# A machine's speed drifts from second to second, so the fast contenders alternate often. Frameworks run once.
_RUNS_PER_ROUND = 5
_SLOW_CPU_MILLISECONDS = 3000  # a framework that spends more CPU than this on a workload does it in one round only
_NO_TELEMETRY = {
    "AGNO_TELEMETRY": "false",
    "LANGSMITH_TRACING": "false",
    "LANGCHAIN_TRACING_V2": "false",
    "OPENAI_AGENTS_DISABLE_TRACING": "1",
    "PYDANTIC_AI_NO_BANNER": "1",
    "PYDANTIC_AI_NO_VERSION_CHECK": "1",
}


def start_worker(contender, url, *options):
    command = [sys.executable, "-m", f"{__package__}.worker", contender, url, *options]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    environment = {name: value for name, value in os.environ.items() if not name.lower().endswith("_proxy")}
    return subprocess.Popen(command, text=True, cwd=ROOT, env=environment | _NO_TELEMETRY, **pipes)


def request_measurement(worker, contender, name):
    """Return the median of each metric, or None if the worker exceeded its CPU limit and exited."""
    print(name, file=worker.stdin, flush=True)
    line = worker.stdout.readline()
    if not line:
        sys.exit(f"{contender} failed at {name}. Its error is above.")
    samples = json.loads(line)
    return samples and {metric: statistics.median(sample[metric] for sample in samples) for metric in samples[0]}


def has_enough_runs(contender, name, runs):
    if not runs:
        return False
    # Peak memory hardly varies, and takes long to measure.
    return name == "memory" or runs[0] is None or (contender in FRAMEWORKS and runs[0]["cpu"] > _SLOW_CPU_MILLISECONDS)


def run_round(url, names, contenders, results):
    with contextlib.ExitStack() as stack:
        workers = {}
        fast_contenders = [contender for contender in contenders if contender not in FRAMEWORKS]
        for name in names:
            for contender in contenders + fast_contenders * (_RUNS_PER_ROUND - 1):
                runs = results[name][contender]
                if has_enough_runs(contender, name, runs):
                    continue
                if WORKLOADS[name].is_cold:
                    with start_worker(contender, url) as worker:
                        runs.append(request_measurement(worker, contender, name))
                    continue
                if contender not in workers:
                    workers[contender] = stack.enter_context(start_worker(contender, url))
                runs.append(request_measurement(workers[contender], contender, name))
                if runs[-1] is None:
                    del workers[contender]


def compile_bytecode():
    """Compile in advance, so that no contender's cold start includes it."""
    for directory in (
        sysconfig.get_path("purelib"),
        Path(util.find_spec("callwright").origin).parent,
        ROOT / "benchmarks",
    ):
        compileall.compile_dir(directory, quiet=2)


def build_list_option(valid_names):
    def parse_names(text):
        unknown = set(text.split(",")) - set(valid_names)
        if unknown:
            raise argparse.ArgumentTypeError(f"{unknown.pop()!r} is not one of {','.join(valid_names)}")
        return [name for name in valid_names if name in text.split(",")]

    return {"type": parse_names, "default": list(valid_names), "help": f"some of {','.join(valid_names)}"}


def parse_options():
    parser = argparse.ArgumentParser(prog="python -m benchmarks.peers", description=__doc__)
    parser.add_argument("--workloads", **build_list_option(WORKLOADS))
    parser.add_argument("--contenders", **build_list_option(CONTENDERS))
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--profile", choices=CONTENDERS, help="profile this contender instead of comparing")
    parser.add_argument("--sort", choices=("tottime", "cumtime"), default="tottime", help="the profile's order")
    parser.add_argument("--json", type=Path, help="where the results go (a full run: benchmarks/peers/results.json)")
    parser.add_argument("--chart", type=Path, help="where the chart goes (a full run: docs/images/speed.svg)")
    options = parser.parse_args()
    if options.rounds < 1:
        parser.error("--rounds must be at least 1")
    if options.workloads == list(WORKLOADS) and options.contenders == list(CONTENDERS):
        options.json = options.json or ROOT / "benchmarks/peers/results.json"
        options.chart = options.chart or ROOT / "docs/images/speed.svg"
    return options


def get_versions(contenders):
    try:
        return {CONTENDERS[name]: metadata.version(CONTENDERS[name]) for name in contenders}
    except metadata.PackageNotFoundError as error:
        sys.exit(f"{error.name} is not installed. Run: pip install -e . -r benchmarks/requirements.txt")


def write_text_file(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text + "\n", encoding="utf-8")


def main():
    options = parse_options()
    versions = get_versions([options.profile] if options.profile else options.contenders)
    compile_bytecode()
    results = defaultdict(lambda: defaultdict(list))
    with start_server_process(f"{__package__}.server") as url:
        if options.profile:
            for name in options.workloads:
                with start_worker(options.profile, url, options.sort) as worker:
                    request_measurement(worker, options.profile, name)
            return
        order = list(options.contenders)
        for index in range(options.rounds):
            print(f"Round {index + 1} of {options.rounds}", file=sys.stderr)
            run_round(url, options.workloads, order, results)
            order.reverse()
    rows = report.build_rows(results)
    print(report.format_table(rows, options.contenders))
    if options.json:
        machine = {"python": platform.python_version(), "machine": platform.machine(), "cores": os.cpu_count()}
        run_info = {**machine, "versions": versions, "cpu_limit_seconds": CPU_LIMIT_SECONDS}
        write_text_file(options.json, json.dumps({**run_info, "figures": rows}, indent=1))
    if options.chart:
        write_text_file(options.chart, report.render_chart(rows))


if __name__ == "__main__":
    main()
