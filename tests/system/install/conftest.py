import shutil

import pytest

from harness import debian
from harness.paths import ROOT


@pytest.fixture
def new_root(tmp_path):
    """Makes a Debian root file system of a release."""
    if reason := debian.why_forbidden():
        pytest.skip(f"THE INSTALL WAS NOT TESTED: {reason}")
    yield lambda suite: debian.make_root(suite, tmp_path / suite)
    for root in tmp_path.iterdir():  # they are too large to keep, even after a failure
        shutil.rmtree(root, ignore_errors=True)


@pytest.fixture
def sources(tmp_path):
    """A copy of the files that git tracks, as they are now."""
    copy = tmp_path / "sources"
    for name in debian.run("git", "-C", ROOT, "ls-files").splitlines():
        (copy / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(ROOT / name, copy / name)
    return copy
