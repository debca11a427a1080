import io
import subprocess
import tarfile
from pathlib import Path

import pytest

RELEASE = "fb17c6e"


@pytest.fixture(scope="session")
def release(tmp_path_factory):
    archive = subprocess.run(
        ["git", "archive", RELEASE, "relay_actors"], cwd=Path(__file__).parents[2], capture_output=True
    )
    if archive.returncode:
        pytest.skip(f"needs the commit {RELEASE} in the repository's history")
    folder = tmp_path_factory.mktemp("release")
    with tarfile.open(fileobj=io.BytesIO(archive.stdout)) as files:
        files.extractall(folder, filter="data")
    return folder
