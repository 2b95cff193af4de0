"""Every public function, estimator and command beside a peer or a baseline, at three sizes.

`python bench_sweep.py algebra torch` runs the cases whose names start so.
"""

import contextlib
import os
import sys
import tempfile
import warnings
from functools import partial

from rivals import repeated
from sweep import arrays, frameworks, models, tables
from sweep.sample import SIZES, Sample
from threadpoolctl import threadpool_limits
from timing import race, row, table

# Short calls are repeated for about this many seconds at a time.
BURST = 0.002


def times(calls):
    once = race(*calls, rounds=1)
    if max(once) > 2:
        return once
    count = int(BURST / min(race(*calls, rounds=1))) + 1 if max(once) < 0.1 else 1
    count = min(count, int(0.1 / max(once)) + 1)
    best = race(*map(partial(repeated, count=count), calls), rounds=7 if max(once) < 0.1 else 2)
    return [seconds / count for seconds in best]


def shown(seconds):
    unit, size = ("s", 1) if seconds >= 1 else ("ms", 1e-3) if seconds >= 1e-3 else ("µs", 1e-6)
    return f"{seconds / size:.3g} {unit}"


def main(prefixes=("",)):
    warnings.simplefilter("ignore")
    os.environ["RAYON_NUM_THREADS"] = "1"  # for the calls that have no n_jobs
    samples = [Sample(*size) for size in SIZES.values()]
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder), threadpool_limits(1):
        for part in (arrays, frameworks, tables, models):
            chosen = [case for case in part.CASES if case[0].startswith(tuple(prefixes))]
            if chosen:
                table(part.__doc__, "call", "against", *SIZES, "growth")
            for case in chosen:
                pairs = [times(part.CASES[case](sample)) for sample in samples]
                cells = (f"{shown(own)}, {float(f'{other / own:.2g}'):g}x" for own, other in pairs)
                row(*case, *cells, f"{pairs[2][0] / pairs[1][0]:.1f}")


if __name__ == "__main__":
    main(sys.argv[1:] or ("",))
