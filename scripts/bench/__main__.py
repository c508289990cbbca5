"""Holds every library to one thread, which must be done before any is imported."""

import os
import sys

if __name__ == "__main__":
    for library in ("OMP", "OPENBLAS", "MKL"):
        os.environ[f"{library}_NUM_THREADS"] = "1"
    os.environ |= {"VECLIB_MAXIMUM_THREADS": "1", "JAX_PLATFORMS": "cpu", "JAX_CPU_ENABLE_ASYNC_DISPATCH": "0"}
    # XLA sizes its thread pool by the cores that the process may use.
    if sys.platform == "linux":
        os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})

    from bench.command import main

    sys.exit(main())
