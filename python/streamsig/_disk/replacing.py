"""Writing a file that appears whole or not at all."""

import os
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from uuid import uuid4

from streamsig._disk.paths import as_path, identity
from streamsig._utils.checks import as_flag
from streamsig._utils.typing import StrPath
from streamsig.errors import InvalidValue


@contextmanager
def replacing(output: StrPath, *, overwrite: bool, inputs: Iterable[Path] = ()) -> Iterator[Path]:
    """A path to write to, in a hidden scratch folder. It becomes `output` if no error occurs."""
    target = Path(os.path.realpath(as_path(output, "output")))
    overwrite = as_flag(overwrite, "overwrite")

    def check() -> None:
        if not target.exists():
            return
        if not target.is_file():
            raise InvalidValue(f"the output {output} is not a regular file")
        if identity(target) in map(identity, inputs):
            raise InvalidValue(f"the output {output} is also an input; write it elsewhere")
        if not overwrite:
            raise FileExistsError(f"{output} exists; to replace it, pass `overwrite=True`")

    check()
    if not target.parent.is_dir():
        raise FileNotFoundError(f"the output's folder {target.parent} does not exist")
    with _scratch_folder(target.parent) as folder:
        draft = Path(folder, "unfinished")
        yield draft
        with draft.open("rb+") as file:
            os.fsync(file.fileno())
        check()
        if target.exists():
            shutil.copymode(target, draft)
        draft.replace(target)


@contextmanager
def _scratch_folder(parent: Path) -> Iterator[Path]:
    # Not `tempfile`'s: on Windows, a file made there would stay readable by its owner alone.
    folder = parent / f".streamsig-{uuid4().hex[:12]}.partial"
    folder.mkdir(0o700 if os.name == "posix" else 0o777)
    try:
        yield folder
    finally:
        shutil.rmtree(folder, ignore_errors=True)
