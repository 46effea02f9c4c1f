"""Genotype formats that are not read, each refused with the way to convert it."""

from pathlib import Path

from interlocus.errors import InputError

_FORMATS = {
    ".vcf": ("a VCF file", "plink --vcf {path} --double-id"),
    ".bcf": ("a BCF file", "plink --bcf {path} --double-id"),
    ".bgen": ("a BGEN file", "plink2 --bgen {path} ref-first"),
    **dict.fromkeys((".pgen", ".pvar", ".psam"), ("part of a PLINK 2 file set", "plink2 --pfile {prefix}")),
    **dict.fromkeys((".ped", ".map"), ("part of a PLINK text file set", "plink --file {prefix}")),
    **dict.fromkeys((".tped", ".tfam"), ("part of a transposed PLINK file set", "plink --tfile {prefix}")),
}


def refusal(path: Path, suffix: str) -> InputError:
    kind, command = _FORMATS[suffix]
    command = command.format(path=path, prefix=path.with_suffix(""))
    return InputError(f"{path} is {kind}, which cannot be read. Convert it with `{command} --make-bed --out study`.")


def refuse_by_name(path: Path) -> None:
    """Stop at a file or a prefix of such a format, before gigabytes of it are read as a table."""
    files = [path] if path.exists() else [Path(f"{path}{suffix}") for suffix in _FORMATS]
    for file in filter(Path.is_file, files):
        suffix = Path(file.name.lower().removesuffix(".gz").removesuffix(".bgz")).suffix
        if suffix in _FORMATS:
            raise refusal(file, suffix)
