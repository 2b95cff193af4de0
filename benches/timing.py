"""What every benchmark shares: timing rivals in turn, and printing tables."""

import math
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


def table(title, *columns):
    """Start a Markdown table."""
    print(f"\n### {title}\n")
    row(*columns)
    row(*["---"] * len(columns))


def row(*cells):
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def run_parts(parts, names):
    """Run the functions with these names, or all of them if none is named."""
    for part in parts:
        if part.__name__ in names or not names:
            part()
