import subprocess
import sys
import sysconfig
import urllib.request
import venv
from pathlib import Path

import pytest

from tests.servers import Installation

ROOT = Path(__file__).parent.parent


@pytest.mark.slow
def test_a_wheel_serves_and_runs_the_sample_from_another_folder(tmp_path):
    subprocess.run(
        [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path], cwd=ROOT, check=True
    )
    prefix = tmp_path / "environment"
    venv.create(prefix)
    # Borrow the dependencies by path. That skips the .pth file through which the checkout is installed.
    packages = Path(sysconfig.get_path("purelib", vars={"base": str(prefix)}))
    (packages / "dependencies.pth").write_text(sysconfig.get_path("purelib"))
    install = ["install", "--quiet", "--no-deps", "--no-index", "--ignore-installed", *tmp_path.glob("*.whl")]
    subprocess.run([sys.executable, "-m", "pip", "--python", prefix / "bin/python", *install], check=True)

    installation = Installation(tmp_path / "elsewhere", program=prefix / "bin/headrace")
    try:
        server = installation.up()
        installation.wait_for_the_samples_runs()
        stylesheet = next((packages / "console/static").rglob("*.css"))
        url = f"{server.address}static/{stylesheet.relative_to(packages / 'console/static')}"
        with urllib.request.urlopen(url) as response, urllib.request.urlopen(server.address) as page:
            assert response.read() == stylesheet.read_bytes()
            assert b"password" in page.read()
    finally:
        installation.close()
