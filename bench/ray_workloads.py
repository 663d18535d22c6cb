"""Measures Ray on the workloads of workloads.ts, and prints a line of JSON for each figure.

usage: python ray_workloads.py STARTED_AT CPUS FOLDER [WORKLOAD...]
"""

import json
import sys
import time
from statistics import median

import numpy
import ray

RUNS = 3
WARM_UP_TASKS = 500
MIB = 1 << 20


def ones(mebibytes):
    return numpy.ones(mebibytes * MIB, dtype=numpy.uint8)


make_block = ray.remote(ones)


@ray.remote
def identity(value):
    return value


@ray.remote
def add(a, b):
    return a + b


@ray.remote
def edges(block):
    return int(block[0]) + int(block[-1])


@ray.remote(num_cpus=0)
class Counter:
    count = 0

    def bump(self):
        self.count += 1
        return self.count


def check(result, expected):
    if result != expected:
        sys.exit(f"Ray gave {result} instead of {expected}.")


def rate(amount, expected, submit):
    """Times `submit` until the results are in, and checks their sum."""
    start = time.perf_counter()
    refs = submit()
    total = sum(ray.get(refs))
    seconds = time.perf_counter() - start
    check(total, expected)
    return amount / seconds


def fanout(tasks=10_000):
    return rate(tasks, sum(range(tasks)), lambda: [identity.remote(index) for index in range(tasks)])


def roundtrip(calls=300):
    millis = []
    for call in range(calls):
        start = time.perf_counter()
        check(ray.get(identity.remote(call)), call)
        millis.append(1000 * (time.perf_counter() - start))
    return median(millis)


def chain(tasks=1000):
    def submit():
        last = add.remote(0, 1)
        for _ in range(1, tasks):
            last = add.remote(last, 1)
        return [last]

    return rate(tasks, tasks, submit)


def tree(leaves=2048):
    def reduce(level):
        if len(level) == 1:
            return level
        return reduce([add.remote(level[i], level[i + 1]) for i in range(0, len(level), 2)])

    return rate(2 * leaves - 1, leaves, lambda: reduce([identity.remote(1) for _ in range(leaves)]))


def actor(calls=5000):
    counter = Counter.remote()
    ray.get(counter.bump.remote())
    return rate(calls, calls * (calls + 3) // 2, lambda: [counter.bump.remote() for _ in range(calls)])


def broadcast(readers=200):
    block = ones(64)

    def submit():
        shared = ray.put(block)
        return [edges.remote(shared) for _ in range(readers)]

    return rate(readers, 2 * readers, submit)


def pipeline(blocks=32, mebibytes=16):
    def submit():
        return [edges.remote(make_block.remote(mebibytes)) for _ in range(blocks)]

    return rate(blocks * mebibytes, 2 * blocks, submit)


WORKLOADS = {run.__name__: run for run in (fanout, roundtrip, chain, tree, actor, broadcast, pipeline)}


def report(workload, value):
    print(json.dumps({"workload": workload, "value": value}), flush=True)


def main(started_at, cpus, folder, *names):
    ray.init(
        address="local",
        num_cpus=int(cpus),
        include_dashboard=False,
        log_to_driver=False,
        _node_ip_address="127.0.0.1",
        _temp_dir=folder,
    )
    try:
        check(ray.get(identity.remote(1)), 1)
        report("startup", 1000 * time.time() - float(started_at))
        fanout(WARM_UP_TASKS)
        for name in names:
            report(name, median(WORKLOADS[name]() for _ in range(RUNS)))
    finally:
        ray.shutdown()


if __name__ == "__main__":
    main(*sys.argv[1:])
