"""What all the tests share."""

import pytest

SLOWEST = ("test_notebooks.py", "test_real_speech.py", "test_api.py", "test_batch.py", "test_store.py")


def pytest_collection_modifyitems(items):
    """The slowest files go first, so that the workers finish together."""
    items.sort(key=lambda item: SLOWEST.index(item.path.name) if item.path.name in SLOWEST else len(SLOWEST))


@pytest.fixture(scope="session", autouse=True)
def session_cache(tmp_path_factory):
    """One fresh cache for each worker, kernels included: the demo is trained once, and the user's cache is safe."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("IVLIB_CACHE", str(tmp_path_factory.mktemp("cache")))
        yield
