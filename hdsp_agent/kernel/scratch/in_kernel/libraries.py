"""Makes the data libraries work in a fork, which has lost their threads and cannot write their caches."""

from __future__ import annotations

import contextlib
import ctypes
import glob
import os
import shutil
import sys
from typing import Any

INLINE = "module://matplotlib_inline.backend_inline"


def before_confinement(folder: str) -> None:
    _use_one_openmp_thread()
    if "matplotlib" not in sys.modules:
        # Without its list of fonts, matplotlib takes seconds to import.
        cache = os.path.join(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache"), "matplotlib")
        for path in glob.glob(os.path.join(glob.escape(os.environ.get("MPLCONFIGDIR", cache)), "fontlist*")):
            with contextlib.suppress(OSError):
                shutil.copy(path, folder)
    os.environ.update(MPLCONFIGDIR=folder, MPLBACKEND=INLINE, NUMBA_CACHE_DIR=folder)
    # Its pools, even of threads, need shared memory. Without `mp`, joblib does one job after another.
    os.environ["JOBLIB_MULTIPROCESSING"] = "0"
    if backends := sys.modules.get("joblib._parallel_backends"):
        vars(backends)["mp"] = None


def after_confinement(variables: list[Any]) -> None:
    if duckdb := sys.modules.get("duckdb"):
        default = duckdb.default_connection
        connections = [value for value in variables if type(value) is duckdb.DuckDBPyConnection]
        for connection in (default() if callable(default) else default, *connections):
            # A query runs on its caller's thread too, but only the lost threads read ahead. Changing their
            # number would wait for them.
            with contextlib.suppress(duckdb.Error), connection.cursor() as cursor:
                cursor.execute("set read_ahead_depth = 0")
    if pyplot := sys.modules.get("matplotlib.pyplot"):
        sys.modules["matplotlib._pylab_helpers"].Gcf.figs.clear()
        if "inline" not in pyplot.get_backend():
            pyplot.switch_backend(INLINE)


def _use_one_openmp_thread() -> None:
    """OpenMP would wait for the kernel's threads for ever."""
    with open("/proc/self/maps", errors="surrogateescape") as maps:
        paths = {line.rstrip("\n").split(None, 5)[-1] for line in maps if "omp" in line}
    for path in paths:
        if os.path.basename(path).startswith(("libgomp", "libomp", "libiomp")):
            with contextlib.suppress(OSError, AttributeError):
                ctypes.CDLL(path, mode=os.RTLD_NOLOAD).omp_set_num_threads(1)
    # Otherwise scikit-learn asks for one thread a core.
    os.environ["OMP_NUM_THREADS"] = "1"
