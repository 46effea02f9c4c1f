"""`samples.tsv`, the only file of a result that names a sample. A folder can be sent to another group without it."""

import pandas as pd

from interlocus.data.study import Origin
from interlocus.results.schemas import columns_of

SAMPLES = "samples.tsv"


def samples_table(origin: Origin) -> pd.DataFrame:
    """A row for each sample that was dropped, in the order of the filters, and then for each doubt about a sample."""
    parts = [dropped.assign(action="dropped") for dropped in origin.dropped_ids]
    for reason, ids in origin.doubted_samples.items():
        doubted = pd.DataFrame(list(ids), columns=["fid", "iid"])
        parts.append(doubted.assign(action="doubted", reason=reason))
    table = pd.concat(parts, ignore_index=True) if parts else pd.DataFrame()
    table = table.reindex(columns=list(columns_of("samples")))
    return pd.DataFrame({name: pd.Series(cells.tolist(), dtype=str) for name, cells in table.items()})
