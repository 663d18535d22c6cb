"""Measures Ray or Dask on the workloads of workloads.ts, and prints a line of JSON for each figure.

usage: python peer_workloads.py ray|dask STARTED_AT CPUS FOLDER [WORKLOAD...]
"""

import asyncio
import json
import sys
import time
from functools import cache
from statistics import median

import numpy

RUNS = 3
WARM_UP_TASKS = 500
MIB = 1 << 20


def ones(mebibytes):
    return numpy.ones(mebibytes * MIB, dtype=numpy.uint8)


def identity(value):
    return value


def add(a, b):
    return a + b


def edges(block):
    return int(block[0]) + int(block[-1])


def pieces(size, count):
    return [numpy.ones(size, dtype=numpy.uint8) for _ in range(count)]


def merge(*parts):
    return sum(int(part[0]) * len(part) for part in parts)


class Counter:
    count = 0

    def bump(self):
        self.count += 1
        return self.count


class Ray:
    def __init__(self, cpus, folder):
        import ray

        ray.init(
            address="local",
            num_cpus=cpus,
            include_dashboard=False,
            log_to_driver=False,
            _node_ip_address="127.0.0.1",
            _temp_dir=folder,
        )
        self.get, self.put, self.close = ray.get, ray.put, ray.shutdown
        self.task = cache(lambda fn: ray.remote(fn).remote)
        self.ray = ray
        self.counter = ray.remote(num_cpus=0)(Counter)

    def map(self, fn, items):
        call = self.task(fn)
        return [call(item) for item in items]

    def actor(self):
        """Gives a function that makes one call, and one that waits for many."""
        counter = self.counter.remote()
        return (lambda: counter.bump.remote()), self.get


class Dask:
    def __init__(self, cpus, folder):
        from distributed import Client

        self.client = Client(
            n_workers=cpus,
            threads_per_worker=1,
            host="127.0.0.1",
            dashboard_address=None,
            local_directory=folder,
            silence_logs=50,
        )
        self.get, self.close = self.client.gather, self.client.shutdown

    def task(self, fn):
        return lambda *args: self.client.submit(fn, *args, pure=False)

    def map(self, fn, items):
        return self.client.map(fn, items, pure=False)

    def put(self, value):
        return self.client.scatter(value, hash=False)

    def actor(self):
        counter = self.client.submit(Counter, actor=True, pure=False).result()
        return counter.bump, lambda calls: [call.result() for call in calls]


def check(result, expected):
    if result != expected:
        sys.exit(f"It gave {result} instead of {expected}.")


def rate(get, amount, expected, submit):
    """Times `submit` until the results are in, and checks their sum."""
    start = time.perf_counter()
    refs = submit()
    total = sum(get(refs))
    seconds = time.perf_counter() - start
    check(total, expected)
    return amount / seconds


def fanout(on, tasks=10_000):
    return rate(on.get, tasks, sum(range(tasks)), lambda: on.map(identity, range(tasks)))


def roundtrip(on, calls=300):
    millis = []
    for call in range(calls):
        start = time.perf_counter()
        check(on.get(on.task(identity)(call)), call)
        millis.append(1000 * (time.perf_counter() - start))
    return median(millis)


def chain(on, tasks=1000):
    def submit():
        last = 0
        for _ in range(tasks):
            last = on.task(add)(last, 1)
        return [last]

    return rate(on.get, tasks, tasks, submit)


def tree(on, leaves=2048):
    def reduce(level):
        if len(level) == 1:
            return level
        return reduce([on.task(add)(level[i], level[i + 1]) for i in range(0, len(level), 2)])

    return rate(on.get, 2 * leaves - 1, leaves, lambda: reduce(on.map(identity, [1] * leaves)))


def actor(on, calls=5000):
    bump, get = on.actor()
    get([bump()])
    return rate(get, calls, calls * (calls + 3) // 2, lambda: [bump() for _ in range(calls)])


def broadcast(on, readers=200):
    block = ones(64)
    return rate(on.get, readers, 2 * readers, lambda: on.map(edges, [on.put(block)] * readers))


def pipeline(on, blocks=32, mebibytes=16):
    def submit():
        return [on.task(edges)(on.task(ones)(mebibytes)) for _ in range(blocks)]

    return rate(on.get, blocks * mebibytes, 2 * blocks, submit)


def callers(on, count=100, calls=50):
    async def caller():
        for call in range(calls):
            check(await on.task(identity)(call), call)

    async def together():
        await asyncio.gather(*(caller() for _ in range(count)))

    start = time.perf_counter()
    asyncio.run(together())
    return count * calls / (time.perf_counter() - start)


@cache
def recursive(ray):
    @ray.remote
    def descend(depth):
        return 1 if depth == 0 else sum(ray.get([descend.remote(depth - 1), descend.remote(depth - 1)]))

    return descend


def recursion(on, depth=7):
    return rate(on.get, 2 ** (depth + 1) - 1, 2**depth, lambda: [recursive(on.ray).remote(depth)])


def shuffle(on, width=300, size=20_000):
    def submit():
        split = on.ray.remote(num_returns=width)(pieces)
        made = [split.remote(size, width) for _ in range(width)]
        return [on.task(merge)(*(refs[index] for refs in made)) for index in range(width)]

    return rate(on.get, width * width * size / MIB, width * width * size, submit)


def by_name(*runs):
    return {run.__name__: run for run in runs}


COMMON = by_name(fanout, roundtrip, chain, tree, actor, broadcast, pipeline)
WORKLOADS = {"dask": COMMON, "ray": {**COMMON, **by_name(callers, recursion, shuffle)}}


def report(workload, value, began):
    print(json.dumps({"workload": workload, "value": value, "from": began, "to": 1000 * time.time()}), flush=True)


def main(system, started_at, cpus, folder, *names):
    on = {"ray": Ray, "dask": Dask}[system](int(cpus), folder)
    try:
        check(on.get(on.task(identity)(1)), 1)
        report("startup", 1000 * time.time() - float(started_at), float(started_at))
        fanout(on, WARM_UP_TASKS)
        for name in filter(WORKLOADS[system].__contains__, names):
            began = 1000 * time.time()
            report(name, median(WORKLOADS[system][name](on) for _ in range(RUNS)), began)
    finally:
        on.close()


if __name__ == "__main__":
    main(*sys.argv[1:])
