import os
from functools import cache

import pytest

os.environ.setdefault("TRANSFORMERS_VERBOSITY", "error")


@pytest.fixture(scope="session")
def locate(tmp_path_factory):
    """Maps the name of a reference configuration to its folder, and leaves a Hub name as it is."""
    from reference_folders import write_all

    folders = cache(lambda: write_all(tmp_path_factory.mktemp("reference")))
    return lambda name: name if "/" in name else str(folders()[name])
