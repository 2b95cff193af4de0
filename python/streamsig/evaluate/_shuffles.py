"""Labels that are unrelated to the streams, but as noisy to test on as the true ones.

Two symbols' streams of one date and time share that half hour's news. Shuffling them one by one
would count them as independent evidence, and make chance look like a difference.
"""

from collections.abc import Callable

import numpy as np

from streamsig._utils.typing import Indices

Shuffle = Callable[[np.random.RandomState], Indices]


def shuffles_for(codes: Indices, groups: Indices | None) -> list[Shuffle]:
    """The ways to shuffle these classes. A true difference must stand out from each."""
    if groups is None:
        return [lambda rng: rng.permutation(codes)]
    counts = np.zeros((groups.max() + 1, codes.max() + 1), dtype=np.intp)
    np.add.at(counts, (groups, codes), 1)
    mixed = np.count_nonzero(counts, axis=1) > 1

    def rename(rng: np.random.RandomState) -> Indices:
        """Each group renames the classes at random."""
        renamed: Indices = np.argsort(rng.random_sample(counts.shape))[groups, codes]
        return renamed

    def permute(rng: np.random.RandomState) -> Indices:
        """Groups of one class trade labels with each other, and the rest shuffle their own."""
        label_of_group = counts.argmax(axis=1)
        label_of_group[~mixed] = rng.permutation(label_of_group[~mixed])
        within = np.empty_like(codes)
        within[groups.argsort()] = codes[np.lexsort((rng.random_sample(len(codes)), groups))]
        return np.where(mixed[groups], within, label_of_group[groups])

    if not mixed.any():
        return [permute]
    # Renaming evens out a rare class, and so hides how noisy its few scores are.
    totals = counts.sum(axis=0)
    return [rename] if totals.max() <= 2 * totals.min() else [rename, permute]
