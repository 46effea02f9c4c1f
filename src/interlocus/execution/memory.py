"""This module finds how much memory the process may use, and how large the processor's cache is."""

import ctypes
import functools
import os
import platform
from collections.abc import Iterator
from pathlib import Path

import psutil

MEGABYTE = 1 << 20  # as PLINK and Slurm count
_LIMIT_FILES = {"": ("", "memory.max"), "memory": ("memory", "memory.limit_in_bytes")}  # by controller: v2 and v1
_worker_cap: int | None = None  # on a Dask worker

_SMALLEST_IN_USE = 1 << 19  # bytes of L2, as AMD's Zen 2 and 3 have


def _cgroup_limits(root: Path) -> Iterator[int]:
    """Of the process's control group and those above it. Slurm puts the limit on the job, not on its step or task."""
    membership = root / "proc/self/cgroup"
    for line in membership.read_text().splitlines() if membership.exists() else ():
        _, controller, group = line.split(":", 2)
        if controller in _LIMIT_FILES:
            mount, name = _LIMIT_FILES[controller]
            own = Path(group.lstrip("/"))
            files = (root / "sys/fs/cgroup" / mount / folder / name for folder in (own, *own.parents))
            texts = (file.read_text().strip() for file in files if os.access(file, os.R_OK))
            yield from (int(text) for text in texts if text.isdigit())


def _slurm_limits() -> Iterator[int]:
    """For a cluster that polls its jobs, and has no control groups. 0 asks for the whole node."""
    values = [os.environ.get(f"SLURM_{name}", "") for name in ("MEM_PER_NODE", "MEM_PER_CPU", "CPUS_ON_NODE")]
    per_node, per_cpu, cpus = (int(value) if value.isdigit() else 0 for value in values)
    yield from (limit * MEGABYTE for limit in (per_node, per_cpu * cpus) if limit)


def _address_limits() -> Iterator[int]:
    """What is left under `ulimit -v`, which Grid Engine sets."""
    if psutil.LINUX and (limit := psutil.Process().rlimit(psutil.RLIMIT_AS)[0]) != psutil.RLIM_INFINITY:
        yield max(limit - psutil.Process().memory_info().vms, 2 * MEGABYTE)


def memory_limit(root: Path = Path("/")) -> int:
    """Return the bytes of the machine, or of the job or container if those are fewer."""
    return min([psutil.virtual_memory().total, *_cgroup_limits(root), *_slurm_limits(), *_address_limits()])


def memory_cap(megabytes: float | None = None) -> int:
    """Return the bytes for genotypes. By default, half of the limit is left for Python, the models and the tables."""
    return memory_limit() // 2 if megabytes is None else int(megabytes * MEGABYTE)


def limit_worker(limit: int | None) -> None:
    """Cap a Dask worker, which may have less memory than the command's machine. `limit` is Dask's, if any."""
    global _worker_cap
    _worker_cap = min(limit or memory_limit(), memory_limit()) // 2


def cap_here(cap: int) -> int:
    """Lower a cap to that of this Dask worker, if this is one."""
    return min(cap, _worker_cap or cap)


def release_freed_memory() -> None:
    """Hand freed memory back to the system.

    glibc keeps what each thread has freed for that thread, so a run would else hold the sum of its stages' peaks.
    """
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).malloc_trim(0)


@functools.cache
def level_2_bytes(cpu: Path = Path("/sys/devices/system/cpu/cpu0")) -> int:
    """Return one thread's share of the L2 cache, which hyperthreads and some small cores divide. Only Linux tells."""
    for cache in cpu.glob("cache/index*"):
        level, size, sharers = (cache / name for name in ("level", "size", "shared_cpu_map"))
        if size.exists() and level.read_text().strip() == "2":
            threads = int(sharers.read_text().replace(",", ""), 16).bit_count()
            return 1024 * int(size.read_text().strip().removesuffix("K")) // max(threads, 1)
    return _SMALLEST_IN_USE
