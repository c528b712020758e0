"""What is installed is the whole tree, and works away from it."""

import os
import shutil
import subprocess
import sys
import zipfile

import pytest

import pgmio
from tests.support.places import ROOT, SAMPLES

MOUNTED = ("converters", "engines", "schemas")
MADE = ("__pycache__", "avx2", "baseline")


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    """Built by way of the sdist, from a copy that has no symlinks."""
    copy = tmp_path_factory.mktemp("source")
    for name in ("pgmio", *MOUNTED):
        shutil.copytree(ROOT / name, copy / name, ignore=shutil.ignore_patterns(*MADE, *MOUNTED))
    for name in ("pyproject.toml", "setup.py", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, copy)
    subprocess.run(
        [sys.executable, "-m", "build", "--no-isolation"], cwd=copy, check=True, capture_output=True
    )
    (path,) = (copy / "dist").glob("*.whl")
    return path


def test_the_wheel_holds_every_file_of_the_tree(wheel):
    expected = {
        ("" if name == "pgmio" else "pgmio/") + os.path.relpath(os.path.join(folder, file), ROOT)
        for name in ("pgmio", *MOUNTED)
        for folder, _, files in os.walk(ROOT / name)
        for file in files
        if "__pycache__" not in folder and file not in MOUNTED
    }
    assert "-cp311-abi3-" in wheel.name
    assert {
        name for name in zipfile.ZipFile(wheel).namelist() if ".dist-info" not in name
    } == expected


def test_the_wheel_answers_outside_the_checkout(wheel, tmp_path):
    zipfile.ZipFile(wheel).extractall(tmp_path)
    script = "import pgmio.engines as e, pgmio.cli as c; print(e.__file__); c.main()"
    command = [
        sys.executable,
        "-c",
        script,
        "infer",
        SAMPLES / "chest-clinic.json",
        "-q",
        "lung=yes",
    ]
    printed = subprocess.run(
        command, cwd=tmp_path, check=True, capture_output=True, text=True
    ).stdout
    assert printed.splitlines() == [
        str(tmp_path / "pgmio/engines/__init__.py"),
        "P(lung=yes) = 0.055",
    ]


def test_every_public_name_is_there_and_documented():
    values = [getattr(pgmio, name) for name in pgmio.__all__]
    assert all(value.__doc__ for value in values)
    errors = [value for value in values if value.__name__.endswith("Error")]
    assert all(issubclass(error, pgmio.PgmioError) for error in errors)
