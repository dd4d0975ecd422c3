"""A trial's figures, and the words in which the command line and the window give them."""

import math
from collections.abc import Iterable

from stepscope.debug.calls.prices import dollars
from stepscope.history.trials import Spending, Trial
from stepscope.values.display import counted

_Z_95 = 1.959963984540054
_ONE_SIDED_95 = 0.025


def wilson_interval(passed: int, decided: int) -> tuple[float, float]:
    """Wilson's 95% interval. Unlike the usual one, it holds for few forks, and when all or none pass."""
    if not decided:
        return 0.0, 1.0
    square = _Z_95**2
    centre = (passed + square / 2) / (decided + square)
    half = _Z_95 * math.sqrt(passed * (decided - passed) / decided + square / 4) / (decided + square)
    low = centre - half if passed else 0.0
    high = centre + half if passed < decided else 1.0
    return low, high


def decided_in(trial: Trial) -> int:
    return trial.count("passed") + trial.count("failed")


def interval_of(trial: Trial) -> tuple[float, float]:
    return wilson_interval(trial.count("passed"), decided_in(trial))


def all_pass(trial: Trial) -> bool:
    return trial.count("passed") == trial.settings.times


def added(parts: Iterable[Spending]) -> Spending:
    total = Spending()
    for part in parts:
        total.calls += part.calls
        total.input_tokens += part.input_tokens
        total.output_tokens += part.output_tokens
        total.dollars += part.dollars
        total.unpriced += part.unpriced
    return total


def spending_of(trial: Trial) -> Spending:
    return added(fork.spending for fork in trial.forks if fork.spending is not None)


def dollars_of(spending: Spending) -> float | None:
    """None if models were called, and none has a known price."""
    return None if spending.calls and spending.unpriced == spending.calls else spending.dollars


def label_of(trial: Trial) -> str:
    """Its name, or else what sets it apart from the recording."""
    if trial.settings.name:
        return trial.settings.name
    parts = ["changed code"] if trial.record.changes else []
    parts += [f"{path}={value}" for path, value in trial.settings.edits.items()]
    parts += [f"another {name}" for name in trial.record.options]
    return f"with {', '.join(parts)}" if parts else "as recorded"


def score_text(trial: Trial) -> str:
    return f"{trial.count('passed'):,} of {len(trial.forks):,} pass"


def counts_text(trial: Trial) -> str:
    parts = [f"{trial.count(verdict):,} {verdict}" for verdict in ("passed", "failed", "undecided")]
    if missing := trial.settings.times - len(trial.forks):
        parts.append(f"{missing:,} not run")
    return ", ".join(parts)


def rate_text(trial: Trial) -> str:
    decided = decided_in(trial)
    if not decided:
        return "No fork was decided, so there is no pass rate."
    low, high = interval_of(trial)
    rate = trial.count("passed") / decided
    return f"Pass rate {rate:.0%} of {counted(decided, 'decided fork')}; 95% interval {low:.0%} to {high:.0%}."


def spending_text(spending: Spending) -> str:
    if not spending.calls:
        return "no model call"
    parts = [counted(spending.calls, "model call")]
    if spending.input_tokens or spending.output_tokens:
        parts.append(f"{spending.input_tokens:,} → {spending.output_tokens:,} tokens")
    if dollars_of(spending) is None:
        parts.append("price unknown")
    elif spending.unpriced:
        parts.append(f"{dollars(spending.dollars)}, and {counted(spending.unpriced, 'call')} whose price is unknown")
    else:
        parts.append(dollars(spending.dollars))
    return " · ".join(parts)


def likely_cost_text(each_fork: Spending, times: int) -> str:
    if not each_fork.calls:
        return "Likely cost: not known, as no model call is recorded after this checkpoint."
    return f"Likely cost of {counted(times, 'fork')}: {spending_text(added([each_fork] * times))}."


def needed_tools(trial: Trial) -> list[str]:
    return list(dict.fromkeys(name for fork in trial.forks for name in fork.needs))


def comparison_text(one: Trial, other: Trial) -> str:
    """Whether the difference between two pass rates is more than chance, by Fisher's exact test."""
    if one.settings.expect != other.settings.expect or one.settings.checkpoint != other.settings.checkpoint:
        return "The two have other expressions or checkpoints, so their rates do not compare."
    if not (decided_in(one) and decided_in(other)):
        return ""
    worse, better = sorted((one, other), key=_rate)
    if _rate(better) == _rate(worse):
        return "The two pass equally often."
    if _chance_of_lead(better, worse) < _ONE_SIDED_95:
        side = "left" if better is one else "right"
        return f"The trial on the {side} passes more often, by more than chance explains (95%)."
    return "The difference may be chance. More forks would tell."


def _chance_of_lead(better: Trial, worse: Trial) -> float:
    """How often `better` would get at least its share of the passes, if the two were alike."""
    passes = better.count("passed") + worse.count("passed")
    shares = range(better.count("passed"), passes + 1)
    ways = sum(math.comb(decided_in(better), share) * math.comb(decided_in(worse), passes - share) for share in shares)
    return ways / math.comb(decided_in(better) + decided_in(worse), passes)


def _rate(trial: Trial) -> float:
    return trial.count("passed") / decided_in(trial)
