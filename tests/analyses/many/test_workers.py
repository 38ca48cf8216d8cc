import os
import sqlite3
import subprocess
import sys
import time
from concurrent.futures import BrokenExecutor
from contextlib import closing, suppress
from pathlib import Path

import many_jobs
import pandas as pd
import psutil
import pytest
from many_jobs import Inline, channels, run, threads_or_death

from berm import BermWarning
from berm.analyses.many.workers import completed


def test_a_death_costs_at_most_its_own_task(tmp_path, monkeypatch):
    monkeypatch.setenv("OPENBLAS_NUM_THREADS", "2")
    tasks = {"always": "always", "once": tmp_path / "died", "never": None}
    results = dict(completed(threads_or_death, tasks.items(), None, 2))
    assert "worker process died" in results.pop("always").reason
    assert results == {"once": 1, "never": 1}


def test_a_broken_executor_keeps_what_it_finished(tmp_path):
    class Breaking(Inline):
        def submit(self, work, task):
            if self.tasks:
                raise BrokenExecutor
            return super().submit(work, task)

    with pytest.warns(BermWarning, match="2 of 3 fits failed"):
        run(channels(3), executor=Breaking(), file=tmp_path / "run")
    table = run(channels(3), executor=(executor := Inline()), file=tmp_path / "run")
    assert len(executor.tasks) == 2 and table["Converged"].all()


def stored(file):
    if file.exists():
        with closing(sqlite3.connect(file)) as connection, suppress(sqlite3.OperationalError):
            return connection.execute("SELECT count(*) FROM fits").fetchone()[0]
    return 0


def test_a_killed_script_without_a_main_guard_resumes(tmp_path):
    script, file, count = tmp_path / "script.py", tmp_path / "run.sqlite", 60
    script.write_text(
        f"from many_jobs import channels, run\nrun(channels({count}), executor=None, workers=1, file={str(file)!r})"
    )
    environment = os.environ | {"PYTHONPATH": str(Path(many_jobs.__file__).parent)}
    with subprocess.Popen([sys.executable, script], env=environment) as process:
        while stored(file) < 3 and process.poll() is None:
            time.sleep(0.005)
        children = psutil.Process(process.pid).children()
        process.kill()
        for child in children:
            with suppress(psutil.NoSuchProcess):
                child.kill()
    assert 3 <= (kept := stored(file)) < count
    resumed = run(channels(count), file=file, executor=(executor := Inline()))
    assert len(executor.tasks) == count - kept
    pd.testing.assert_frame_equal(resumed, run(channels(count)), check_exact=True)


def test_a_dask_worker_is_killed_and_nothing_is_lost():
    distributed = pytest.importorskip("distributed")

    class Killing:
        """Kills a worker that has tasks in hand, as the fifth result comes."""

        def __init__(self, client):
            self.executor, self.client, self.done, self.killed = client.get_executor(pure=False), client, 0, None
            self.pids = client.run(os.getpid)

        def submit(self, work, task):
            (future := self.executor.submit(work, task)).add_done_callback(self.count)
            return future

        def count(self, _):
            self.done += 1
            if self.done == 5:
                busiest = max(self.client.cluster.scheduler.workers.values(), key=lambda one: len(one.processing))
                self.killed = len(busiest.processing)
                psutil.Process(self.pids[busiest.address]).kill()

    data = channels(24)
    local = {"host": "127.0.0.1", "dashboard_address": None, "scheduler_kwargs": {"dashboard_address": "127.0.0.1:0"}}
    with (
        distributed.LocalCluster(n_workers=2, threads_per_worker=1, **local) as cluster,
        distributed.Client(cluster, set_as_default=False) as client,
    ):
        processes = [psutil.Process(pid) for pid in (os.getpid(), *client.run(os.getpid).values())]
        listening = {one.laddr.ip for each in processes for one in each.net_connections() if one.status == "LISTEN"}
        table = run(data, executor=(executor := Killing(client)))
        from_client = run(data[:6], executor=client)
    assert executor.killed and listening == {"127.0.0.1"}
    pd.testing.assert_frame_equal(table, run(data), check_exact=True)
    pd.testing.assert_frame_equal(from_client, table[:2], check_exact=True)
