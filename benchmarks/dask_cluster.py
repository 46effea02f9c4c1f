"""A Dask scheduler and two one-thread workers on loopback, for the benchmarks and the tests."""

import contextlib
import json
import subprocess
import sys
import time


@contextlib.contextmanager
def local_cluster(folder):
    """Yield the scheduler's address and the workers' processes."""
    import distributed

    contact, processes = folder / "scheduler.json", []

    def start(*arguments):
        loopback = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
        command = [sys.executable, "-m", "dask", *arguments, *loopback, "--scheduler-file", contact]
        processes.append(subprocess.Popen(command, stderr=subprocess.DEVNULL, cwd=folder))

    try:
        start("scheduler", "--port", "0")
        for _ in range(2):
            start("worker", "--nthreads", "1", "--no-nanny", "--local-directory", folder)
        while processes[0].poll() is None and not (contact.exists() and contact.read_text().endswith("}")):
            time.sleep(0.1)
        address = json.loads(contact.read_text())["address"]
        with distributed.Client(address) as client:
            client.wait_for_workers(2, timeout=60)
        yield address, processes[1:]
    finally:
        for process in processes:
            process.kill()
            process.wait()
