"""Runs `chain N` or `fan N` of touch jobs on Slurm with Parsl."""

import sys

import parsl
from parsl.executors import HighThroughputExecutor
from parsl.launchers import SimpleLauncher
from parsl.providers import SlurmProvider


@parsl.bash_app
def touch(name, inputs=()):
    return f"touch out/{name}"


def configure(workers, prefetch):
    # Tuned in Parsl's favour: its pilot is submitted at once, it keeps no log, and
    # it starts no more Python workers than pay for themselves.
    provider = SlurmProvider(
        init_blocks=1, max_blocks=1, cores_per_node=workers, exclusive=False, launcher=SimpleLauncher()
    )
    executor = HighThroughputExecutor(
        address="127.0.0.1", provider=provider, max_workers_per_node=workers, prefetch_capacity=prefetch
    )
    return parsl.Config(executors=[executor], strategy_period=0.1, initialize_logging=False)


def chain(length):
    with parsl.load(configure(workers=1, prefetch=0)):
        last = touch(1)
        for i in range(2, length + 1):
            last = touch(i, inputs=[last])
        last.result()


def fan(width):
    with parsl.load(configure(workers=4, prefetch=64)):
        first = touch("first")
        touch("last", inputs=[touch(i, inputs=[first]) for i in range(1, width + 1)]).result()


if __name__ == "__main__":
    {"chain": chain, "fan": fan}[sys.argv[1]](int(sys.argv[2]))
