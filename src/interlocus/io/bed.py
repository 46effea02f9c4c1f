"""PLINK 1 binary files: .bed, .bim and .fam."""

from pathlib import Path

import numpy as np
import pandas as pd

from interlocus.errors import InputError
from interlocus.io.columns import Column
from interlocus.io.files import existing
from interlocus.io.genotypes import Genotypes
from interlocus.io.sample_files import require_distinct
from interlocus.io.text import Row, column_name, number, read_text
from interlocus.kernels import planes as bits
from interlocus.progress import tracking
from interlocus.study import Study, snp_table

_MAGIC = b"\x6c\x1b"
_CHUNK_BYTES = 1 << 23
_BED_CODE = np.array([3, 2, 0, 1], np.uint8)  # of 0, 1 and 2 copies of the first allele, and of a missing call


def _plink_rows(path: Path, columns: str) -> list[Row]:
    width = len(columns.split(", "))
    text = read_text(path, least_width=width, titled=False)
    rows = list(text.rows)
    for row in rows:
        if len(row.cells) < width:
            raise text.fault(row.line, f"{len(row.cells)} values, but a {path.suffix} row has {width}: {columns}.")
    return rows


def read_fam(path: Path) -> tuple[pd.DataFrame, Column]:
    rows = _plink_rows(path, "FID, IID, father, mother, sex, status")
    if column_name(rows[0].cells[1]) == "iid":
        del rows[0]
    samples, lines = pd.DataFrame([row.cells[:2] for row in rows], columns=["fid", "iid"]), [row.line for row in rows]
    require_distinct(path, samples, lines)
    return samples, Column(path, "column 6", [row.cells[5] for row in rows], lines)


def read_bim(path: Path) -> pd.DataFrame:
    rows = _plink_rows(path, "chromosome, name, centimorgans, position, allele 1, allele 2")
    positions = [number(row.cells[3]) for row in rows]
    for row, position in zip(rows, positions, strict=True):
        if position is None or not (position.is_integer() and abs(position) < 1e15):
            raise InputError(f"{path}, line {row.line}: the position is {row.cells[3]}, not a whole number.")
    chromosomes, names, alleles, others = ([row.cells[k] for row in rows] for k in (0, 1, 4, 5))
    return snp_table(names, chromosomes, positions, alleles, others)


def _read_rows(path: Path, rows: int, calls: int, what: str) -> np.ndarray:
    """Planes [rows, 2, word] from a .bed whose rows each hold `calls` calls."""
    everyone, row_bytes = bits.pack_flags(np.ones(calls, bool)), -(-calls // 4)
    planes = np.empty((rows, 2, len(everyone)), np.uint64)
    buffer = np.zeros((min(rows, max(1, _CHUNK_BYTES // row_bytes)), 16 * len(everyone)), np.uint8)
    with path.open("rb") as file, tracking(f"Reading {path.name}", rows) as advance:
        file.seek(3)
        for start in range(0, rows, len(buffer)):
            chunk = buffer[: rows - start]
            chunk[:, :row_bytes] = np.frombuffer(file.read(len(chunk) * row_bytes), np.uint8).reshape(-1, row_bytes)
            if calls % 4 and (chunk[:, row_bytes - 1] >> 2 * (calls % 4)).any():
                raise InputError(
                    f"{path} holds calls for more than the {calls:,} {what}. Was a row lost from that file?"
                )
            bits.split_bed_words(chunk.view(np.uint64), everyone, planes[start : start + len(chunk)])
            advance(len(chunk))
    return planes


def read_bed(path: Path) -> Genotypes:
    """The counted allele is the .bim's first, as in PLINK."""
    bim, fam = path.with_suffix(".bim"), path.with_suffix(".fam")
    with existing(path).open("rb") as file:
        head = file.read(3)
    if head not in (_MAGIC + b"\0", _MAGIC + b"\1"):
        raise InputError(f"{path} is not a PLINK .bed file: it does not begin with that format's three bytes.")
    snps, (samples, status) = read_bim(bim), read_fam(fam)
    by_snp = head[2] == 1
    rows, calls = (len(snps), len(samples)) if by_snp else (len(samples), len(snps))
    size, expected = path.stat().st_size, 3 + rows * -(-calls // 4)
    if size != expected:
        raise InputError(
            f"{path} has {size:,} bytes, but {len(snps):,} SNPs ({bim.name}) and {len(samples):,} samples ({fam.name}) "
            f"need {expected:,}. One of the three files is cut short, or is from another data set."
        )
    planes = _read_rows(path, rows, calls, f"samples of {fam.name}" if by_snp else f"SNPs of {bim.name}")
    if not by_snp:
        words = range(planes.shape[2])
        planes = np.concatenate([bits.pack(bits.unpack(planes[..., w : w + 1], 64).T) for w in words])[:calls]
    return Genotypes(planes, snps, samples, [path, bim, fam], status, is_plink=True)


def write_bed(study: Study, prefix: Path) -> None:
    step = max(1, _CHUNK_BYTES // study.n_samples)
    with Path(f"{prefix}.bed").open("wb") as file:
        file.write(_MAGIC + b"\1")
        for start in range(0, study.n_snps, step):
            codes = np.pad(_BED_CODE[study.calls(slice(start, start + step))], ((0, 0), (0, -study.n_samples % 4)))
            file.write((codes[:, 0::4] | codes[:, 1::4] << 2 | codes[:, 2::4] << 4 | codes[:, 3::4] << 6).tobytes())
    bim = (
        f"{chromosome}\t{name}\t0\t{position}\t{allele or 'A'}\t{other or 'B'}\n"
        for name, chromosome, position, allele, other in study.snps.itertuples(index=False)
    )
    Path(f"{prefix}.bim").write_text("".join(bim), encoding="utf-8")
    people = zip(study.samples["fid"], study.samples["iid"], study.status.tolist(), strict=True)
    fam = (f"{fid}\t{iid}\t0\t0\t0\t{status + 1 or -9}\n" for fid, iid, status in people)
    Path(f"{prefix}.fam").write_text("".join(fam), encoding="utf-8")
