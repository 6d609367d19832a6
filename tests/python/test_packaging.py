"""Each way to install gives a package that runs from any folder, with the cldeform command."""

import shutil
import subprocess
import sys
import sysconfig
import venv
import zipfile
from pathlib import Path

import numpy as np
import pytest

import cldeform
from support import POOL_SCRIPT, ROOT, run, run_python

CLEAN = {"PYTHONPATH": None, "CLDEFORM_LIBRARY": None}
QUICK_BUILD = "setup-args=-Doptimization=0"


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    """The working tree as a fresh repository, since an sdist holds only what is committed."""
    if not (ROOT / ".git").exists():
        pytest.skip("the source is not a git checkout")
    folder = tmp_path_factory.mktemp("source")
    listed = run(["git", "ls-files", "-z", "--cached", "--others", "--exclude-standard"], cwd=ROOT)
    for name in filter(lambda name: (ROOT / name).is_file(), listed.split("\0")):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(ROOT / name, folder / name)
    identity = ["-c", "user.name=test", "-c", "user.email=test@example.invalid"]
    for command in ["init"], ["add", "."], [*identity, "commit", "--no-gpg-sign", "-m", "Test"]:
        run(["git", *command], cwd=folder)
    return folder


def folder_itself(source, _):
    return source


def git_url(source, _):
    return f"git+{source.as_uri()}"


def wheel_from_sdist(source, scratch):
    build = [sys.executable, "-m", "build", "--no-isolation", "--skip-dependency-check"]
    run([*build, f"-C{QUICK_BUILD}", "--outdir", scratch / "dist", source], **CLEAN)
    (wheel,) = (scratch / "dist").glob("*.whl")
    names = zipfile.ZipFile(wheel).namelist()
    assert "-abi3-" in wheel.name
    assert "cldeform/py.typed" in names
    assert all(name.startswith(("cldeform/", "cldeform-")) for name in names)
    assert not any(".data/" in name or "__pycache__" in name for name in names)
    return wheel


def new_environment(folder):
    """It borrows pip, NumPy and the build tools from this one, so that nothing is downloaded."""
    venv.create(folder)
    packages = Path(sysconfig.get_path("purelib", "venv", {"base": folder}))
    borrowed = (entry for entry in sys.path if entry.endswith("-packages"))
    (packages / "borrowed.pth").write_text("\n".join(borrowed))
    return folder / "bin"


@pytest.mark.parametrize("route", [folder_itself, git_url, wheel_from_sdist])
def test_install(route, source, tmp_path):
    programs = new_environment(tmp_path / "environment")
    install = [programs / "python", "-m", "pip", "install", "--ignore-installed", "--no-deps"]
    options = ["--no-build-isolation", "--no-index", "--config-settings", QUICK_BUILD]
    run([*install, *options, route(source, tmp_path)], **CLEAN)

    report = """
        import cldeform, importlib.metadata
        print(pool(), importlib.metadata.version("cldeform"), cldeform.__file__)
    """
    printed = run_python(POOL_SCRIPT, report, python=programs / "python", cwd="/", **CLEAN)
    assert printed.startswith(f"right {cldeform.__version__} {programs.parent}")

    np.save(tmp_path / "x.npy", np.arange(16, dtype=np.float32).reshape(1, 1, 4, 4))
    pool = ["run", "max-pool", "--input", "x.npy", "--kernel", "2", "--out", "pooled"]
    run([programs / "cldeform", *pool], cwd=tmp_path, **CLEAN)
    assert np.load(tmp_path / "pooled" / "output.npy").ravel().tolist() == [5, 7, 13, 15]

    (tmp_path / "libOpenCL.so.1").touch()
    broken = {"LD_LIBRARY_PATH": str(tmp_path)}
    done = subprocess.run([programs / "cldeform", "info"], env=broken, capture_output=True)
    assert done.returncode == 1
    assert b"apt install ocl-icd-libopencl1" in done.stderr
