"""What every benchmark shares: timing rivals in turn, and printing tables."""

import math
import subprocess
import sys
import time


def race(*calls, rounds=5, clock=time.perf_counter):
    """The best time of each call, in seconds. They take turns, so that noise hits all alike."""
    best = [math.inf] * len(calls)
    for _ in range(rounds):
        for index, call in enumerate(calls):
            start = clock()
            call()
            best[index] = min(best[index], clock() - start)
    return best


def growth(setup, call):
    """The megabytes by which a call raises a new process's peak memory, and its seconds."""
    script = f"""
import resource, time, numpy as np, streamsig as ss
{setup}
before, start = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss, time.perf_counter()
{call}
print(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before, time.perf_counter() - start)
"""
    # A shell in between, so that the child does not inherit this process's peak.
    command = ["sh", "-c", '"$@"; exit', "sh", sys.executable, "-c", script]
    kibibytes, seconds = map(float, subprocess.check_output(command).split())
    return kibibytes * 1024 / 1e6, seconds


def table(title, *columns):
    """Start a Markdown table."""
    print(f"\n### {title}\n")
    row(*columns)
    row(*["---"] * len(columns))


def row(*cells):
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def run_parts(parts, names):
    """Run the functions with these names, or all of them if none is named."""
    known = [part.__name__ for part in parts]
    if unknown := set(names) - set(known):
        sys.exit(f"there is no part {', '.join(unknown)}; choose from {', '.join(known)}")
    for part in parts:
        if part.__name__ in names or not names:
            part()
