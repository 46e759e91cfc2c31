"""The newer compiler and libraries of Debian 13."""

import pytest

from harness import debian

pytestmark = pytest.mark.long


def test_it_builds_without_warnings_and_passes_the_quick_tests(new_root, sources):
    root = new_root("trixie")
    sources.rename(root / "sources")

    said = debian.run(
        *debian.inside(root), "env", "-u", "DUEMQ_BUILD", "/sources/dev", "test", "quick"
    )

    assert "100% tests passed" in said
