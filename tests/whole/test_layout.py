"""What the import linter cannot see."""

import ast
import doctest
from pathlib import Path

import streamsig as ss

PACKAGE = Path(ss.__file__).parent


def imports():
    """The package of each module, and each dotted name that it imports."""
    for path in PACKAGE.rglob("*.py"):
        own = path.relative_to(PACKAGE).parts[0].removesuffix(".py")
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.Import | ast.ImportFrom):
                prefix = node.module.split(".") if isinstance(node, ast.ImportFrom) else []
                yield from ((own, prefix + alias.name.split(".")) for alias in node.names)


def test_no_module_imports_the_top_package():
    for own, (library, *rest) in imports():
        if library == "streamsig":
            assert rest, own
            assert list(PACKAGE.glob(f"{rest[0]}.*")) or (PACKAGE / rest[0]).is_dir(), (own, rest)


def test_no_module_imports_the_private_names_of_another_package():
    for own, (library, *rest) in imports():
        if library == "streamsig":
            rest = [] if rest[0] == own else rest[1:]
        assert not [part for part in rest if part[0] == "_" and part[1] != "_"], (own, rest)


def test_the_examples_of_methods_run():
    """pytest misses them, since a public class's module is not that of its methods."""
    tests = doctest.DocTestFinder().find(ss.Streams, module=False, globs={})
    runner = doctest.DocTestRunner(optionflags=doctest.NORMALIZE_WHITESPACE)
    assert sum(runner.run(test).attempted for test in tests if "from_" in test.name) >= 6
    assert not runner.failures
