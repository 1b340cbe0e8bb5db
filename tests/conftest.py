"""What all the tests share."""

import pytest


@pytest.fixture(scope="session", autouse=True)
def session_cache(tmp_path_factory):
    """One fresh cache for the whole run, kernels included: the demo is trained once, and the user's cache is safe."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("IVLIB_CACHE", str(tmp_path_factory.mktemp("cache")))
        yield
