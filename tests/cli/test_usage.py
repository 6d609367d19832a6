"""Help, mistakes on the command line, info, and the environment."""

import contextlib
import os
import pty
import re
import subprocess

import numpy as np
import pytest

POOL = ("run", "max-pool", "--input", "x.npy", "--kernel", "2", "--out", "out")


@pytest.fixture(autouse=True)
def _image(tmp_path):
    np.save(tmp_path / "x.npy", np.zeros((2, 3, 6, 8), np.float32))


@pytest.mark.parametrize(
    "command",
    ["", "info", "run", "check", "bench", "tune"]
    + [f"run {name}" for name in ("deform-conv", "max-pool", "dcn", "deform-attn")],
)
def test_help_has_examples_and_fits_a_terminal(cli, command):
    text = cli(*command.split(), "--help").stdout
    assert f"cldeform {command}" in text.split("Examples:")[1]
    assert max(map(len, text.splitlines())) <= 100


def test_version(cli):
    assert re.fullmatch(r"cldeform \d+\.\d+\.\d+\n", cli("--version").stdout)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((), "Usage"),
        (("frobnicate",), 'no command "frobnicate"'),
        (("run", "average-pool"), "average-pool"),
        (("bench",), "--layers is required"),
        (("bench", "--layers"), "--layers needs a value"),
        (("bench", "--layers=a", "--layers=b"), "--layers is given twice"),
        (("bench", "--layers=a", "--json=1"), "--json takes no value"),
        (("bench", "--layers=a", "--dtype=f32,f8"), '"f8", but the choices are f32, f16'),
        (("bench", "--layers=a", "--batch-scale=nan"), '--batch-scale is "nan"'),
        (("bench", "--laye"), "--layers needs a value"),
        (("bench", "--lay=a"), 'no option "--lay"'),
        (("bench", "layers"), 'no option "layers"'),
        (("bench", "--"), 'no option "--"'),
        (("tune",), "--out is required"),
        ((*POOL, "--stride", "0"), '--stride is "0"'),
        ((*POOL, "--dilation", "1,0"), '--dilation is "1,0"'),
        ((*POOL, "--padding", "-1"), '--padding is "-1"'),
        ((*POOL, "--stride", "1.5"), '--stride is "1.5"'),
        ((*POOL, "--stride", "4294967297"), '--stride is "4294967297"'),
        ((*POOL, "--strides", "1"), 'no option "--strides"'),
    ],
)
def test_mistakes_are_named(cli, arguments, message):
    assert message in cli.failure(*arguments, status=2)


def test_info_explains_each_device(cli):
    text = cli("info").stdout
    assert text.count("(default)") == 1
    assert re.search(r"atomic add +(native|compare-and-swap): \w+", text)
    assert re.search(r"max-pool .*portable", text)


@pytest.mark.parametrize("arguments", [("info",), POOL])
def test_no_driver_says_what_to_install(cli, tmp_path, arguments):
    (tmp_path / "vendors").mkdir()
    hidden = {"OCL_ICD_VENDORS": str(tmp_path / "vendors"), "OCL_ICD_FILENAMES": None}
    assert "install" in cli.failure(*arguments, env=hidden).lower()


def test_unknown_device(cli):
    assert "abacus" in cli.failure(*POOL, "--device", "abacus")


def test_cache_folder_follows_the_environment(cli, tmp_path):
    def folder(chosen, cache_home):
        names = {"CLDEFORM_CACHE_DIR": chosen, "XDG_CACHE_HOME": cache_home, "HOME": str(tmp_path)}
        return cli("info", env=names).stdout.split("Disk cache: ")[1].strip()

    assert folder(None, None) == f"{tmp_path}/.cache/cldeform"
    assert folder(None, f"{tmp_path}/xdg") == f"{tmp_path}/xdg/cldeform"
    assert folder("mine", f"{tmp_path}/xdg") == "mine"
    assert folder("", f"{tmp_path}/xdg") == "off"


def test_programs_are_cached(cli, tmp_path):
    cli(*POOL, env={"CLDEFORM_CACHE_DIR": "cache"})
    assert list((tmp_path / "cache").iterdir())


def test_progress_appears_only_on_a_terminal(cli, binary, environment, tmp_path):
    (tmp_path / "layers.csv").write_text("name,n,c,h,w,kernel\ntiny,2,3,6,8,2\n")
    arguments = ["bench", "--layers", "layers.csv", "--time", "1"]
    assert cli(*arguments).stderr == ""

    screen, terminal = pty.openpty()
    process = subprocess.Popen(
        [binary, *arguments],
        cwd=tmp_path,
        env={**environment, "TERM": "xterm"},
        stdout=subprocess.DEVNULL,
        stderr=terminal,
    )
    os.close(terminal)
    shown = b""
    with contextlib.suppress(OSError):  # Linux ends a terminal's stream with an error.
        while chunk := os.read(screen, 4096):
            shown += chunk
    os.close(screen)
    assert process.wait() == 0
    assert b"Measuring 1 of 1: tiny" in shown
    assert shown.endswith(b"\r\x1b[K")
