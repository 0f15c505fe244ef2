import re

from conftest import HERE, python, torchrun


def test_results_are_gloos():
    assert torchrun(4, HERE / "torch_ranks.py", patience=300).stdout.count("passed") == 4


def test_the_example_trains():
    assert "the loss is 0.000" in torchrun(2, HERE.parent / "examples/train.py").stdout


def test_a_killed_rank_is_named_and_torchrun_restarts_the_job(tmp_path):
    output = torchrun(
        3, "--max-restarts=1", HERE / "torch_restart.py", tmp_path / "died", TAGWIRE_LIVENESS="off"
    ).stdout
    heard = re.findall(r"rank [02] heard after (\S+) s: .*rank 1", output)
    assert len(heard) == 2 and max(map(float, heard)) < 2, output
    assert output.count("finished") == 3


def test_importing_torch_registers_the_backend_and_loads_no_library():
    python("""
        import sys, torch.distributed as dist
        assert "tagwire" in dist.Backend.backend_list and "tagwire._core" not in sys.modules
    """)


def test_it_starts_without_a_launcher_or_entry_points(tmp_path):
    source = f"""
        import tagwire.torch, torch, torch.distributed as dist, multiprocessing

        def rank(r):
            dist.init_process_group("tagwire", "file://{tmp_path}/store", rank=r, world_size=2)
            dist.all_reduce(total := torch.ones(1))
            assert total == 2
            dist.destroy_process_group()

        other = multiprocessing.get_context("fork").Process(target=rank, args=(1,))
        other.start()
        rank(0)
        other.join()
        assert other.exitcode == 0
    """
    python(source, TORCH_DEVICE_BACKEND_AUTOLOAD="0", XDG_CONFIG_HOME=str(tmp_path), TAGWIRE_INTERFACES="lo")


def test_a_future_that_is_pending_at_exit_does_no_harm():
    python("""
        import torch, torch.distributed as dist
        dist.init_process_group("tagwire", store=dist.HashStore(), rank=0, world_size=1)
        dist.group.WORLD.recv([torch.zeros(1)], 0, 0).get_future().then(lambda _: None)
    """)
