import os
import signal
import subprocess
import sys
import textwrap
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import pytest

import tagwire

PATIENCE = 90
HERE = Path(__file__).parent


@pytest.fixture
def comms():
    ranks = tagwire.local(3, timeout=PATIENCE)
    yield ranks
    for comm in ranks:
        comm.abort()


def each(comms, body):
    """Runs body on a thread for each rank."""
    with ThreadPoolExecutor(len(comms)) as pool:
        return list(pool.map(body, comms))


def run(*command, check=True, patience=PATIENCE, **env):
    """Returns a finished process, whose stdout has both of its outputs. It leaves none of its children behind."""
    with subprocess.Popen(
        [str(word) for word in command],
        env={**os.environ, "OMP_NUM_THREADS": "1", **env},
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        start_new_session=True,
    ) as process:
        try:
            output, _ = process.communicate(timeout=patience)
        except subprocess.TimeoutExpired:
            process.terminate()  # a launcher then ends its ranks
            pytest.fail("it hung:\n" + process.communicate(timeout=PATIENCE)[0])
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
    assert not check or process.returncode == 0, output
    return subprocess.CompletedProcess(command, process.returncode, output)


def python(source, **options):
    return run(sys.executable, "-c", textwrap.dedent(source), **options)


def torchrun(ranks, *arguments, **options):
    launcher = (sys.executable, "-m", "torch.distributed.run", "--rdzv-backend=c10d", "--rdzv-endpoint=127.0.0.1:0")
    return run(
        *launcher, "--local-addr=127.0.0.1", f"--nproc-per-node={ranks}", *arguments, GLOO_SOCKET_IFNAME="lo", **options
    )


def need(variable):
    """Returns the folder that a variable names. Without it a test skips, or in CI fails."""
    if not os.environ.get(variable):
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"it needs {variable}: see .ci/tools")
    return Path(os.environ[variable])
