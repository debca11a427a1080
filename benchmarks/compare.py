"""This project beside its peers: each is tuned, then all are run in turns, and the medians count."""

import sys
from contextlib import nullcontext
from itertools import product
from statistics import median

from .machinery import private_postgres, private_temporal, python_for, temporal_version, version_in
from .report import Finding, table
from .roster import AGENTS, CALLS, LIMIT, OURS
from .trial import trial

IN_FLIGHT = 256


def best(ways, score):
    return ways[0] if len(ways) == 1 else max(ways, key=score)


def tuned(server, contender, tunings, in_flight, score):
    return best(tunings, lambda tuning: score(trial(server, contender, tuning, in_flight, 1.5)))


def medians(trials):
    return {name: median(each[name] for each in trials) for name in trials[0]}


def label(name, contender):
    if not contender.requires:
        return name
    package = contender.requires[0].partition("[")[0].partition(">")[0]
    return f"{name} {version_in(python_for(contender.module, contender.requires), package)}"


def calls(server, options):
    roster = {name: each for name, each in CALLS.items() if name in (OURS, LIMIT, *(options.peers or CALLS))}
    busy, lone = {}, {}
    for name, contender in roster.items():
        busy[name] = tuned(server, contender, contender.busy, IN_FLIGHT, lambda figures: figures["per_second"])
        lone[name] = tuned(server, contender, contender.lone, 1, lambda figures: -figures["p50_ms"])
        print(f"{name}: {busy[name]} for throughput, {lone[name]} for latency", file=sys.stderr)

    rounds = {name: [] for name in roster}
    for _ in range(options.rounds):
        for name, contender in roster.items():
            figures = trial(server, contender, busy[name], IN_FLIGHT, options.seconds)
            alone = trial(server, contender, lone[name], 1, options.seconds / 2)
            rounds[name].append(figures | {key: alone[key] for key in ("p50_ms", "p99_ms")})
    results = {name: medians(trials) for name, trials in rounds.items()}

    columns = ["per_second", "python_us", "redis_us", "bytes", "p50_ms", "p99_ms"]
    heads = ["", "Calls a second", "Python µs a call", "Redis µs a call", "Bytes kept", "p50 ms", "p99 ms"]
    table(heads, [[label(name, roster[name]), *(row[key] for key in columns)] for name, row in results.items()])
    if options.chart:
        from .chart import draw

        draw(options.chart, results)

    ours, peers = results[OURS], [row for name, row in results.items() if name not in (OURS, LIMIT)]

    def against_best(key, pick=min):
        return ours[key] / pick(row[key] for row in peers)

    if "arq" in results:
        yield Finding("Calls a second, against arq", ours["per_second"] / results["arq"]["per_second"], at_least=5)
    yield Finding("Calls a second, against the best peer", against_best("per_second", max), at_least=15)
    yield Finding("Python CPU a call, against the best peer", against_best("python_us"), at_most=0.05)
    yield Finding("Redis CPU a call, against the best peer", against_best("redis_us"), at_most=0.2)
    yield Finding("One call at a time, p50 against the best peer", against_best("p50_ms"), at_most=0.6)
    yield Finding("One call at a time, p99 against the best peer", against_best("p99_ms"), at_most=0.6)
    yield Finding("Bytes kept for a finished call", ours["bytes"], at_most=700)


def agents(server, options):
    with private_postgres() as postgres:
        # Each of Temporal's trials has a server of its own, since one that holds earlier runs is slower.
        hosts = {"relay": nullcontext, "dbos": lambda: nullcontext(postgres[0]), "temporal": private_temporal}

        def run(contender, tuning, in_flight, seconds):
            with hosts[contender.module]() as url:
                return trial(server, contender, tuning, in_flight, seconds, url)

        loads = {name: [IN_FLIGHT] if name == OURS else [16, 64] if "Temporal" in name else [64] for name in AGENTS}
        busy, lone = {}, {}
        for name, each in AGENTS.items():
            busy[name] = best(
                list(product(each.busy, loads[name])), lambda way, each=each: run(each, *way, 2)["per_second"]
            )
            lone[name] = best(each.lone, lambda way, each=each: -run(each, way, 1, 1.5)["p50_ms"])
            print(f"{name}: {busy[name]} for throughput, {lone[name]} for latency", file=sys.stderr)
        rounds = {name: [] for name in AGENTS}
        for _ in range(options.rounds):
            for name, each in AGENTS.items():
                alone = run(each, lone[name], 1, options.seconds / 2)
                rounds[name].append(run(each, *busy[name], options.seconds) | {"p50_ms": alone["p50_ms"]})
    results = {name: medians(trials) for name, trials in rounds.items()}
    rows = [
        [label(name, AGENTS[name]), row["per_second"], row["python_us"], row["p50_ms"]] for name, row in results.items()
    ]
    table(["", "Agents a second", "Python µs an agent", "p50 ms"], rows)
    print(f"PostgreSQL {postgres[1]}; {temporal_version()}\n")

    ours, temporal = results[OURS], [row for name, row in results.items() if "Temporal" in name]
    yield Finding("Agents a second, against DBOS", ours["per_second"] / results["DBOS"]["per_second"], at_least=15)
    fastest, quickest = max(row["per_second"] for row in temporal), min(row["p50_ms"] for row in temporal)
    yield Finding("Agents a second, against Temporal at its best", ours["per_second"] / fastest, at_least=40)
    yield Finding("One agent at a time, p50 against Temporal at its best", ours["p50_ms"] / quickest, at_most=0.05)
