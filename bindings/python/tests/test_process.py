import sys

import pytest

from conftest import HERE, need, python, run, torchrun

EXAMPLE = HERE.parent / "examples/average.py"
ANSWER = "the average over 3 ranks is 1.0"


@pytest.fixture(scope="module")
def command(tmp_path_factory):
    path = tmp_path_factory.mktemp("bin") / "tagwire"
    run("go", "build", "-C", HERE.parents[2], "-o", path, "./cmd/tagwire", patience=600)
    return path


def test_it_starts_under_tagwire_run(command):
    assert ANSWER in run(command, "run", "-n", 3, sys.executable, EXAMPLE).stdout


def test_a_dead_rank_is_replaced(command):
    source = """if True:
        import os, tagwire
        comm = tagwire.init()
        if not comm.is_newcomer:
            if comm.rank == 1:
                comm.recv(None, 0)
                os._exit(3)
            comm.send(None, 1)
            with comm.shrink() as shrunk:
                comm.abort()
                comm = shrunk.restore()
        with comm:
            comm.barrier()
            print(comm.rank, "of", comm.size, comm.is_newcomer)
    """
    output = run(command, "run", "-n", 2, "--replace", 1, sys.executable, "-c", source).stdout
    assert {"0 of 2 False", "1 of 2 True"} <= set(output.splitlines())


def test_it_starts_under_torchrun():
    assert ANSWER in torchrun(3, EXAMPLE).stdout


def test_it_starts_under_open_mpi():
    launcher = need("TWTEST_MPI") / "bin/mpiexec"
    assert ANSWER in run(launcher, "--allow-run-as-root", "--oversubscribe", "-n", 3, sys.executable, EXAMPLE).stdout


def test_it_starts_under_mpich():
    launcher = need("TWTEST_MPICH") / "bin/mpiexec.hydra"
    assert ANSWER in run(launcher, "-hosts", "127.0.0.1", "-iface", "lo", "-n", 3, sys.executable, EXAMPLE).stdout


@pytest.mark.parametrize(
    "wait",
    [
        "comm.recv(bytearray(1))",
        "comm.barrier()",
        "comm.probe()",
        "comm.irecv(bytearray(1)).wait()",
        "comm.split(0)",
        "tagwire.wait_all([comm.ibarrier(), comm.irecv(None)])",
        "tagwire.join(tagwire.unique_id(), 0, 2)",
    ],
)
def test_ctrl_c_ends_any_wait(wait):
    source = f"""
        import os, signal, threading, tagwire
        signal.signal(signal.SIGINT, signal.default_int_handler)
        comm, other = tagwire.local(2)
        threading.Timer(0.2, os.kill, (os.getpid(), signal.SIGINT)).start()
        try:
            {wait}
        except KeyboardInterrupt:
            print("interrupted")
    """
    assert "interrupted" in python(source).stdout


def test_a_handler_that_returns_leaves_the_call_going():
    python("""
        import signal, tagwire
        a, b = tagwire.local(2)
        signal.signal(signal.SIGALRM, lambda *_: b.send(b"x", 0, 7))
        signal.setitimer(signal.ITIMER_REAL, 0.1)
        assert a.recv(bytearray(1)).tag == 7
    """)


def test_settings_come_from_os_environ():
    source = """
        import os, tagwire
        tagwire.init().close()
        os.environ["TAGWIRE_LANES"] = "pigeon"
        tagwire.init()
    """
    assert "pigeon" in python(source, check=False).stdout


def test_a_child_may_be_forked_until_the_library_is_used():
    python("""
        import os, sys, tagwire, threading, warnings
        warnings.simplefilter("ignore")

        def in_child(call):
            if os.fork() == 0:
                try:
                    call()
                except tagwire.UsageError as error:
                    sys.exit(7 if "forked" in str(error) else 1)
                sys.exit(0)
            return os.waitstatus_to_exitcode(os.wait()[1])

        assert in_child(tagwire.init) == 0
        comm = tagwire.init()
        assert in_child(comm.barrier) == in_child(tagwire.init) == 7
        request = comm.irecv(None, 0)
        threading.Thread(target=request.wait).start()
        assert not request.test(0.1) and in_child(request.wait) == 7
        comm.send(None, 0)
    """)


@pytest.mark.parametrize(("ending", "seen"), [("pass", "PeerClosedError"), ("1 / 0", "ZeroDivisionError")])
def test_a_rank_that_ends_without_closing_tells_the_others(command, ending, seen):
    source = f"""if True:
        import tagwire
        comm = tagwire.init()
        comm.barrier()
        if comm.rank == 1:
            {ending}
        else:
            try:
                comm.recv(None, 1)
            except tagwire.Error as error:
                print("rank 0 heard from", error.rank, repr(error), flush=True)
    """
    output = run(command, "run", "-n", 2, sys.executable, "-c", source, check=False).stdout
    assert seen in next(line for line in output.splitlines() if "rank 0 heard from 1" in line)


def test_ranks_that_are_forked_from_one_parent_differ():
    # Such processes start Go with the same seed for math/rand.
    python("""
        import array, multiprocessing, tagwire
        forking = multiprocessing.get_context("fork")

        class Store:
            def __init__(self): self.text = forking.Array("c", 512)
            def set(self, text): self.text.value = text.encode()
            def get(self): return self.text.value.decode()

        def rank(store, r):
            with tagwire.join_store(store, r, 3, one_host=True, timeout=30) as comm:
                comm.allreduce(total := array.array("i", [10**r]))
                assert total[0] == 111

        for _ in range(15):
            store = Store()
            ranks = [forking.Process(target=rank, args=(store, r)) for r in range(3)]
            for process in ranks: process.start()
            for process in ranks: process.join()
            assert [process.exitcode for process in ranks] == [0, 0, 0]
    """)
