"""Python threads over kernels, which release the GIL."""

import os


def thread_count(threads: int | None) -> int:
    """`threads`, or by default the cores that this process may use."""
    return threads or (
        len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    )
