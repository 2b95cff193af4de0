"""Run every benchmark, or those named: `python benches/run.py signatures online`.

Each checks that the rivals agree, times them in turn, and prints Markdown tables.
"""

import subprocess
import sys
from pathlib import Path

FOLDER = Path(__file__).parent


def main():
    known = sorted(path.stem.removeprefix("bench_") for path in FOLDER.glob("bench_*.py"))
    if unknown := set(sys.argv[1:]) - set(known):
        sys.exit(f"there is no benchmark {', '.join(unknown)}; choose from {', '.join(known)}")
    for name in sys.argv[1:] or known:
        print(f"\n## {name}", flush=True)
        # A process each, so that one's threads and memory do not slow the next.
        script = f"import bench_{name}; bench_{name}.main()"
        subprocess.run([sys.executable, "-c", script], cwd=FOLDER, check=True)


if __name__ == "__main__":
    main()
