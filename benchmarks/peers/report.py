"""The results as a Markdown table, and as the README's chart."""

import statistics
from html import escape

from .contenders import PEERS
from .worker import CPU_LIMIT_SECONDS
from .workloads import WORKLOADS

_UNITS = {"cpu": "ms", "wall": "ms", "memory": "MB"}
_WIDTH = 860
_TOP = 62
_LEFT = 305
_ROW_HEIGHT = 28
_BAR_WIDTH = 315
# The chart has its own background, so it stays legible where a page's theme differs from the system's.
_STYLE = """<style>
text{font:13px system-ui,sans-serif;fill:#1f2328}.title{font-size:15px;font-weight:600}.note{fill:#59636e}
.page{fill:#fff}.peer{fill:#d1d9e0}.ours{fill:#0969da}
@media (prefers-color-scheme:dark){text{fill:#f0f6fc}.note{fill:#9198a1}
.page{fill:#0d1117}.peer{fill:#3d444d}.ours{fill:#4493f8}}
</style>"""


def build_rows(results):
    """Return one row for each measurement. A value of None means that the contender exceeded the CPU limit."""
    return [
        _build_row(workload, measurement, results[workload])
        for workload in results
        for measurement in WORKLOADS[workload].measurements
    ]


def _build_row(workload, measurement, runs_by_contender):
    samples = {
        contender: [round(run[measurement.metric], 3) for run in runs if run]
        for contender, runs in runs_by_contender.items()
    }
    medians = dict.fromkeys(samples)
    medians |= {contender: statistics.median(values) for contender, values in samples.items() if values}
    best_peer = min((peer for peer in PEERS if medians.get(peer)), key=medians.get, default=None)
    shares = {}
    if best_peer:
        shares = {contender: round(median / medians[best_peer], 3) for contender, median in medians.items() if median}
    return {
        "workload": workload,
        **measurement._asdict(),
        "unit": _UNITS[measurement.metric],
        "values": medians,
        "best_peer": best_peer,
        "shares": shares,
        "turns": samples,
    }


def _format_value(row, contender):
    value = row["values"][contender]
    if value is None:
        return f"over {CPU_LIMIT_SECONDS} s of CPU"
    if value < 10:
        return f"{value:.2f} {row['unit']}"
    if value < 100:
        return f"{value:.1f} {row['unit']}"
    return f"{value:,.0f} {row['unit']}"


def _format_share(row, contender):
    if contender not in row["shares"]:
        return ""
    return f"{row['shares'][contender]:.3f}"


def _format_verdict(row):
    if "callwright" not in row["shares"]:
        return ""
    if row["shares"]["callwright"] <= row["target"]:
        return "yes"
    return "NO"


def format_table(rows, contenders):
    lines = [["workload", *contenders, "floor's share", "callwright's share", "target", "holds"]]
    lines.append(["---"] + ["---:"] * (len(lines[0]) - 1))
    for row in rows:
        values = [_format_value(row, contender) for contender in contenders]
        shares = [_format_share(row, contender) for contender in ("floor", "callwright")]
        lines.append([row["title"], *values, *shares, str(row["target"]), _format_verdict(row)])
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    return "\n".join(f"| {' | '.join(map(str.ljust, line, widths, strict=False))} |" for line in lines)


def render_chart(rows):
    rows = [row for row in rows if "callwright" in row["shares"]]
    peer_width = _BAR_WIDTH / max([1, *(row["shares"]["callwright"] for row in rows)])
    height = _TOP + _ROW_HEIGHT * len(rows) + 8
    title = "callwright's cost as a share of the best peer's (shorter is better)"
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {_WIDTH} {height}" width="{_WIDTH}" role="img">',
        f"<title>{title}</title>",
        _STYLE,
        f'<rect class="page" width="{_WIDTH}" height="{height}" rx="6"/>',
        f'<text class="title" x="16" y="26">{title}</text>',
        '<text class="note" x="16" y="46">Blue: callwright. Grey: the best peer. Client CPU time unless named.</text>',
    ]
    for index, row in enumerate(rows):
        top = _TOP + _ROW_HEIGHT * index
        share = row["shares"]["callwright"]
        best = row["best_peer"]
        width = peer_width * share
        detail = f"{_format_value(row, 'callwright')} / {_format_value(row, best)} ({best})"
        parts += [
            f'<text x="{_LEFT - 10}" y="{top + 14}" text-anchor="end">{escape(row["title"])}</text>',
            f'<rect class="peer" x="{_LEFT}" y="{top}" width="{peer_width:.0f}" height="18" rx="2"/>',
            f'<rect class="ours" x="{_LEFT}" y="{top}" width="{width:.0f}" height="18" rx="2"/>',
            f'<text x="{_LEFT + width + 6:.0f}" y="{top + 14}">{share:.2f}</text>',
            f'<text class="note" x="{_WIDTH - 14}" y="{top + 14}" text-anchor="end">{escape(detail)}</text>',
        ]
    return "\n".join([*parts, "</svg>"])
