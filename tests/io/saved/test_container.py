"""Damaged, foreign and newer files, and writes that do not finish."""

import os
import signal
import subprocess
import sys

import numpy as np
import pytest
from made_models import made

import berm
from berm import FileError
from berm.atomic import atomic_write
from berm.io.saved import container

posix = pytest.mark.skipif(os.name != "posix", reason="needs signals, limits and links")


@pytest.fixture
def path(tmp_path):
    made("gaussian").save(tmp_path / "fit.nc")
    return tmp_path / "fit.nc"


def test_damage_anywhere_is_found(path):
    content = path.read_bytes()
    for place in [0, *np.random.default_rng(1).integers(0, len(content), 30), *range(len(content) - 92, len(content))]:
        flipped = content[:place] + bytes([content[place] ^ 1]) + content[place + 1 :]
        for damaged in (flipped, content[:place]):
            path.write_bytes(damaged)
            with pytest.raises(FileError, match="damaged"):
                berm.load(path)


def test_a_newer_format_or_kind_asks_for_an_upgrade(path, monkeypatch):
    container.write(path, "unheard of", {})
    with pytest.raises(FileError, match=r"'unheard of'.*Upgrade"):
        berm.load(path)
    with monkeypatch.context() as patch:
        patch.setattr(container, "FORMAT", 99)
        container.write(path, "brm", {})
    with pytest.raises(FileError, match=r"format 99.*Upgrade"):
        berm.load(path)


def test_only_a_fit_or_an_empty_file_is_replaced(path):
    made("poisson").save(path)
    assert berm.load(path).spec.family.name == "poisson"
    for write in (lambda: path.write_text("y,x\n1,2\n"), lambda: made("gaussian").idata.to_netcdf(path)):
        write()
        before = path.read_bytes()
        with pytest.raises(FileError, match="not a saved berm fit"):
            made("gaussian").save(path)
        with pytest.raises(FileError, match="not a saved berm fit"):
            berm.load(path)
        assert path.read_bytes() == before
    path.write_bytes(b"")
    made("gaussian").save(path)
    assert os.listdir(path.parent) == ["fit.nc"] and berm.load(path).ndraws == 100


def test_bad_paths_are_named(tmp_path):
    for bad, cause in [(tmp_path, "directory"), (tmp_path / "a" / "b", "no directory"), (3, "path"), ("", "path")]:
        with pytest.raises(FileError, match=cause):
            made("gaussian").save(bad)
    with pytest.raises(FileError, match="no file"):
        berm.load(tmp_path / "absent.nc")


@posix
def test_a_write_keeps_links_and_permissions_and_an_error_keeps_the_file(tmp_path):
    real, link = tmp_path / "real", tmp_path / "link"
    real.touch(0o600)
    link.symlink_to(real)
    with atomic_write(link) as file:
        file.write(b"new")
    with pytest.raises(KeyboardInterrupt), atomic_write(link) as file:
        file.write(b"half")
        raise KeyboardInterrupt
    assert link.is_symlink() and real.read_bytes() == b"new" and real.stat().st_mode & 0o777 == 0o600
    assert sorted(os.listdir(tmp_path)) == ["link", "real"]


# Past the limit a write fails, as on a full disk, and the system sends SIGXFSZ.
_CUT_SHORT = """
import os, resource, signal, sys, berm
fit = berm.load(sys.argv[1])
fit.idata
if sys.argv[3] == "kill":
    signal.signal(signal.SIGXFSZ, lambda *_: os.kill(os.getpid(), signal.SIGKILL))
resource.setrlimit(resource.RLIMIT_FSIZE, (10_000, 10_000))
fit.save(sys.argv[2])
"""


@posix
@pytest.mark.parametrize("how", ["kill", "full disk"])
def test_a_save_that_stops_midway_leaves_the_old_file_whole(path, how):
    made("poisson").save(other := path.with_name("other.nc"))
    before = path.read_bytes()
    run = subprocess.run([sys.executable, "-B", "-c", _CUT_SHORT, other, path, how], capture_output=True, text=True)
    partial = [left.stat().st_size for left in path.parent.glob(".berm-*")]
    if how == "kill":
        assert (run.returncode, partial) == (-signal.SIGKILL, [10_000])
    else:
        assert (run.returncode, partial) == (1, []) and "FileError: Cannot write" in run.stderr
    assert path.read_bytes() == before
    berm.load(other).save(path)
    assert berm.load(path).spec.family.name == "poisson"
