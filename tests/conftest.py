import os
from pathlib import Path

import pytest
from hypothesis import settings

os.environ.setdefault("QT_QPA_PLATFORM", "offscreen")
if "PYTEST_XDIST_WORKER" in os.environ:
    # The other cores run tests too, and the threads of torch and BLAS would only wait for them.
    os.environ.setdefault("OMP_NUM_THREADS", "1")

settings.register_profile("quick", max_examples=25, deadline=None, derandomize=True, database=None)
settings.load_profile("quick")


@pytest.fixture(scope="session")
def real_data():
    """The folder of other people's microscope files, which is not part of the project."""
    folder = Path(os.environ.get("FIBERSTUDIO_TEST_DATA", Path(__file__).parents[2] / "shared" / "data"))
    if not folder.is_dir():
        pytest.skip("the real test files are absent: set FIBERSTUDIO_TEST_DATA to their folder")
    return folder


@pytest.fixture(autouse=True)
def _own_home(tmp_path_factory, monkeypatch):
    """No test sees the user's models, settings or recent projects."""
    monkeypatch.setenv("FIBERSTUDIO_HOME", str(tmp_path_factory.mktemp("home")))
