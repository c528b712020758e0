"""What goes wrong with clusters, and what `local` starts."""

import socket
import subprocess
import sys

import pytest

import pgmio
from pgmio.core import VERSION, events
from tests.support.cli import pgmio_cli
from tests.support.places import SAMPLES

dd = pytest.importorskip("dask.dataframe")
psutil = pytest.importorskip("psutil")

MODEL = SAMPLES / "chest-clinic.json"


@pytest.fixture
def failing(tmp_path):
    """Runs a command that must fail and leave no file, and gives its error."""

    def run(command, table, scheduler):
        folder = tmp_path / command
        folder.mkdir(exist_ok=True)
        given = [MODEL, table] if command == "predict" else [table]
        out = folder / ("out.csv" if command == "predict" else "out.json")
        outcome = pgmio_cli(command, *given, "--out", out, "--scheduler", scheduler, "--json")
        assert outcome.status == 2
        assert list(folder.iterdir()) == []
        return outcome.json["error"]

    return run


def test_an_unreachable_scheduler(failing, complete, in_files, monkeypatch):
    monkeypatch.setenv("PGMIO_MAX_CONNECT_SECONDS", "1")
    table = in_files(complete)
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{closed.getsockname()[1]}"
        error = failing("predict", table, address)
    assert error["code"] == "unreachable"
    assert address in error["message"]
    for address in ("", "pigeon://127.0.0.1:1", "127.0.0.1:port"):
        assert failing("learn", table, address)["where"] == "--scheduler"


def test_a_scheduler_without_workers_and_one_that_dies(failing, complete, tmp_path, monkeypatch):
    from tests.scale.clusters import Processes

    monkeypatch.setenv("PGMIO_MAX_CONNECT_SECONDS", "1")
    own = Processes(tmp_path, 0)
    try:
        complete.to_csv(tmp_path / "rows.csv", index=False)
        assert failing("learn", tmp_path / "rows.csv", own.address)["code"] == "no-workers"
        own.fill_up(1)
        own.client.close()
        with (
            events.on_progress(lambda *_: own.scheduler.kill()),
            pytest.raises(pgmio.PgmioError, match=r"connection to the scheduler .* was lost"),
        ):
            pgmio.learn(tmp_path / "rows.csv", scheduler=own.address)
    finally:
        own.close()


def test_a_worker_with_another_version(processes, address, failing, complete, in_files):
    worker = next(iter(processes.client.nthreads()))

    def pretend(version):
        code = f"import pgmio.core; pgmio.core.VERSION = {version!r}"
        processes.client.run(exec, code, {}, workers=[worker])

    pretend("0.0.1")
    try:
        error = failing("predict", in_files(complete), address)
    finally:
        pretend(VERSION)
    assert (error["code"], error["where"]) == ("other-version", f"worker {worker}")
    assert f"has pgmio 0.0.1, and this is {VERSION}" in error["message"]


@pytest.mark.parametrize("command", ["predict", "learn"])
def test_a_file_with_other_columns(address, failing, complete, in_files, command):
    folder = in_files(complete)
    complete.rename(columns={"smoke": "vape"}).to_csv(folder / "part-3.csv", index=False)
    error = failing(command, folder, address)
    assert (error["code"], error["where"]) == ("other-columns", str(folder / "part-3.csv"))
    assert 'has "vape" and lacks "smoke"' in error["message"]


def test_a_bad_line_has_its_number_in_the_whole_file(
    address, failing, complete, tmp_path, small_partitions
):
    lines = complete.sample(40_000, replace=True, random_state=0).to_csv(index=False).splitlines()
    lines[30_000] += ",one,more"
    (tmp_path / "rows.csv").write_text("\n".join(lines))
    assert failing("predict", tmp_path / "rows.csv", address)["where"].endswith("line 30,001")


@pytest.mark.parametrize("on_cluster", [False, True])
def test_a_frame_with_a_bad_partition(address, complete, clinic, on_cluster):
    frame, engine = dd.from_pandas(complete, npartitions=3), pgmio.Engine(clinic)
    options = {"meta": complete[:0], "enforce_metadata": False}
    scheduler = address if on_cluster else None
    short = frame.map_partitions(lambda part: part.iloc[:, : 3 if part.index[0] else 99], **options)
    with pytest.raises(pgmio.DataError, match="partition 1: lacks"):
        engine.score(short, scheduler=scheduler)
    broken = frame.map_partitions(lambda part: part[["absent"]], **options)
    with pytest.raises(pgmio.DataError, match=r"partition 0: .* could not be computed \(KeyError"):
        pgmio.learn(broken, scheduler=scheduler)


def test_local_listens_on_loopback_only_and_leaves_nothing(complete, clinic):
    me, hosts, started = psutil.Process(), [], set()
    before = set(me.children())

    def look(doing, _):
        if "rows" in doing:
            started.update(set(me.children()) - before)
            for process in (me, *started):
                hosts.extend(c.laddr.ip for c in process.net_connections() if c.status == "LISTEN")

    engine = pgmio.Engine(clinic, threads=1)
    with events.on_progress(look):
        found = engine.score(complete, scheduler="local")
    assert found == engine.score(complete)
    assert set(hosts) == {"127.0.0.1"}
    assert [process.is_running() for process in started] == [False]


def test_dask_is_not_imported_unasked_and_its_absence_is_explained(tmp_path):
    script = f"""
import sys, pgmio
table = {str(SAMPLES / "penguins.csv")!r}
pgmio.Engine(pgmio.learn(table)).score(table)
assert not {{"dask", "distributed"}} & set(sys.modules)
sys.modules["distributed"] = None
pgmio.learn(table, scheduler="local")
"""
    ended = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert ended.stderr.strip().endswith('run `pip install "dask[distributed]"`')
