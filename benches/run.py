"""Run every benchmark, or those named: `python benches/run.py signatures online`.

Each checks that the rivals agree, times them in turn, and prints Markdown tables.
"""

import os
import subprocess
import sys
import time
from pathlib import Path

FOLDER = Path(__file__).parent
# These use the `bench` group of packages, which `make bench` installs in the folder RIVALS.
WITH_RIVALS = {"forecasting", "kernel_models", "learn", "pooled"}


def main():
    known = sorted(path.stem.removeprefix("bench_") for path in FOLDER.glob("bench_*.py"))
    if unknown := set(sys.argv[1:]) - set(known):
        sys.exit(f"there is no benchmark {', '.join(unknown)}; choose from {', '.join(known)}")
    for name in sys.argv[1:] or known:
        print(f"\n## {name}", flush=True)
        # A process each, so that one's threads and memory do not slow the next.
        script = f"import bench_{name}; bench_{name}.main()"
        apart = [os.environ["RIVALS"]] if name in WITH_RIVALS and "RIVALS" in os.environ else []
        script = f"import sys; sys.path[1:1] = {apart}; {script}"
        start = time.monotonic()
        subprocess.run([sys.executable, "-c", script], cwd=FOLDER, check=True)
        print(f"\nThis took {time.monotonic() - start:.0f} s.", flush=True)


if __name__ == "__main__":
    main()
