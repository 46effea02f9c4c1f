"""`interlocus detect`."""

from collections.abc import Callable
from typing import Unpack

from interlocus.blanket.fepi_mb import PUBLISHED_LEVEL, fepi_mb
from interlocus.errors import require_choice, some_of
from interlocus.networks.epi_gtbn import SEED_SETS, epi_gtbn, epi_gtbn_as_published
from interlocus.results import Result
from interlocus.workflows.inputs import Data, StudyOptions
from interlocus.workflows.record import DEFAULT_SEED, Record
from interlocus.workflows.search import Search


def _epi_gtbn(search: Search, as_published: bool) -> None:
    if as_published:
        with search.record.stage("epi_gtbn"):
            network, joined = epi_gtbn_as_published(search.study, search.order, search.rng)
        search.propose("epi-gtbn", joined, reported=True)
    else:
        # BIC is no test: a weak true set stays out of the best graph, so the shortlist is judged too.
        search.propose("scan", search.shortlist.best())
        with search.record.stage("epi_gtbn"):
            network = epi_gtbn(
                search.study, search.shortlist.best(SEED_SETS) + search.significant_snps()[:10], search.rng
            )
    search.add_network("epi-gtbn", network)


def _report_blanket(search: Search, method: str, blanket: list[int]) -> None:
    search.propose_families(method, [blanket], whole=True)
    search.record.facts["blanket"] = names = search.names(blanket)
    if search.record.command == "detect":
        search.remarks.append(f"The Markov blanket of status is {some_of(names, 10) or 'empty'}.")


def _fepi_mb(search: Search, as_published: bool) -> None:
    shortlist = [] if as_published else search.shortlist.best(SEED_SETS)
    with search.record.stage("fepi_mb"):
        level = PUBLISHED_LEVEL if as_published else search.alpha / search.study.n_snps
        _report_blanket(search, "fepi-mb", fepi_mb(search.study, level=level, shortlist=shortlist))


METHODS: dict[str, Callable[[Search, bool], None]] = {"epi-gtbn": _epi_gtbn, "fepi-mb": _fepi_mb}


def detect(
    data: Data,
    *,
    method: str,
    order: int = 2,
    as_published: bool = False,
    alpha: float = 0.05,
    permutations: int = 0,
    threads: int | None = None,
    seed: int = DEFAULT_SEED,
    **options: Unpack[StudyOptions],
) -> Result:
    """Run one method, and judge the sets that it proposes as `run` would. A network method also gives `edges`.

    `as_published` makes the method follow its paper where we correct it. The verdicts stay ours.
    """
    require_choice("--method", method, METHODS)
    record = Record(
        "detect", method=method, order=order, as_published=as_published, alpha=alpha, permutations=permutations, seed=seed,
        threads=threads,
    )  # fmt: skip
    search = Search(data, options, record)
    METHODS[method](search, as_published)
    return search.result()
