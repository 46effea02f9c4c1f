"""Runs the chosen kinds of study, prints their tables, and fails if a target is missed."""

import argparse
import fnmatch
import itertools
from collections.abc import Iterable, Sequence
from pathlib import Path

import joblib

from calibration import consortium, exposures, gains, real_data
from calibration.catalogue import KINDS
from calibration.kind import DEFAULT_STUDIES, Kind
from calibration.outcome import Outcome
from calibration.public_data import NoData
from calibration.saved import folder_for_this_code, saved_or_new
from calibration.tables import progress, table, tables
from calibration.tally import Tally, missed

CHECKS = gains.CHECKS | consortium.CHECKS | exposures.CHECKS | real_data.CHECKS


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser("python -m calibration", description=__doc__)
    parser.add_argument(
        "--studies", type=int, metavar="N", help="of each kind; by default 20 true, 40 false and 100 sizes"
    )
    parser.add_argument(
        "--only", nargs="+", default=["*"], metavar="PATTERN", help="names that hold one; * is any text"
    )
    parser.add_argument("--skip", nargs="+", default=[], metavar="PATTERN", help="but not these")
    parser.add_argument(
        "--jobs", type=int, default=joblib.cpu_count(), metavar="N", help="processes, of one thread each"
    )
    parser.add_argument("--seed", type=int, default=0, metavar="S", help="of each kind's first study; the rest follow")
    parser.add_argument("--saved", type=Path, metavar="FOLDER", help="keep each study's outcome there, and resume")
    parser.add_argument("--verbose", action="store_true", help="show each lost or false study")
    parser.add_argument("--list", action="store_true", help="only print the names")
    return parser


def _matches(name: str, patterns: Iterable[str]) -> bool:
    return any(fnmatch.fnmatchcase(name, f"*{pattern}*") for pattern in patterns)


def _is_wrong(kind: Kind, outcome: Outcome) -> bool:
    if kind.side == "false":
        return outcome.found or outcome.false_hub
    return not outcome.found and (outcome.plain or kind.side == "size" or kind.least_share > 0)


def _simulate(kinds: list[Kind], options: argparse.Namespace) -> tuple[list[Tally], list[str]]:
    """The tallies, and the studies that raised an error."""
    seeds = {kind.name: range(options.studies or kind.studies or DEFAULT_STUDIES[kind.side]) for kind in kinds}
    folder = options.saved and folder_for_this_code(options.saved)
    tasks = (joblib.delayed(saved_or_new)(folder, name, options.seed + seed) for name in seeds for seed in seeds[name])
    finished = joblib.Parallel(options.jobs, return_as="generator", batch_size=1)(tasks)
    tallies, errors = [], []
    for kind in kinds:
        outcomes = list(itertools.islice(finished, len(seeds[kind.name])))
        if outcomes[0].skipped:
            print(f"{kind.name}: skipped, as {outcomes[0].skipped}", flush=True)
            continue
        tallies.append(Tally(kind.name, kind, outcomes))
        print(progress(tallies[-1]), flush=True)
        for outcome in outcomes:
            if outcome.error:
                errors.append(f"{kind.name} (an error at seed {outcome.seed})")
            if outcome.error or (options.verbose and _is_wrong(kind, outcome)):
                print(f"    seed {outcome.seed}: {outcome.error or outcome.details}", flush=True)
    list(finished)  # or joblib warns of tasks that it takes for unfinished
    return tallies, errors


def _run_checks(names: list[str], options: argparse.Namespace) -> tuple[list[list[object]], list[str]]:
    """The rows of a table, and the checks that failed."""
    rows, failed = [], []
    for name in names:
        target, check = CHECKS[name]
        try:
            holds, found = check(options.jobs)
        except NoData as reason:
            print(f"{name}: skipped, as {reason}", flush=True)
            continue
        print(f"{name}: {'holds' if holds else 'missed'}, with {found}", flush=True)
        rows.append([f"`{name}`", found, target + ": **missed**" * (not holds)])
        failed += [name] * (not holds)
    return rows, failed


def main(arguments: Sequence[str] | None = None) -> int:
    parser = _parser()
    options = parser.parse_args(arguments)
    if min(options.jobs, 1 if options.studies is None else options.studies) < 1 or options.seed < 0:
        parser.error("--studies and --jobs must be at least 1, and --seed at least 0")
    for pattern in (*options.only, *options.skip):
        if not any(_matches(name, [pattern]) for name in KINDS | CHECKS):
            parser.error(f"no name holds {pattern!r}; --list prints them")
    names = [name for name in KINDS | CHECKS if _matches(name, options.only) and not _matches(name, options.skip)]
    if options.list:
        print("\n".join(names))
        return 0

    tallies, errors = _simulate([KINDS[name] for name in names if name in KINDS], options)
    check_rows, failed = _run_checks([name for name in names if name in CHECKS], options)
    for text in tables(tallies):
        print(f"\n{text}")
    if check_rows:
        print(f"\n{table(['Check', 'Found', 'Target'], check_rows)}")
    misses = [*errors, *missed(tallies), *failed]
    print(f"\nMissed: {', '.join(misses)}." if misses else "\nNo target is missed.")
    return int(bool(misses))
