"""This project beside its peers: each is tuned, then all are run in turns, and the medians count."""

import sys
from statistics import median

from .machinery import private_postgres, python_for, version_in
from .report import Finding, table
from .roster import AGENTS, CALLS, LIMIT, OURS
from .trial import trial

IN_FLIGHT = 256


def tuned(server, contender, tunings, in_flight, score, url=None):
    if len(tunings) == 1:
        return tunings[0]
    return max(tunings, key=lambda tuning: score(trial(server, contender, tuning, in_flight, 1.5, url)))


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

    def against_best(key, best=min):
        return ours[key] / best(row[key] for row in peers)

    if "arq" in results:
        yield Finding("Calls a second, against arq", ours["per_second"] / results["arq"]["per_second"], at_least=5)
    yield Finding("Calls a second, against the best peer", against_best("per_second", max), at_least=15)
    yield Finding("Python CPU a call, against the best peer", against_best("python_us"), at_most=1 / 15)
    yield Finding("Redis CPU a call, against the best peer", against_best("redis_us"), at_most=1 / 4)
    yield Finding("One call at a time, p50 against the best peer", against_best("p50_ms"), at_most=0.6)
    yield Finding("One call at a time, p99 against the best peer", against_best("p99_ms"), at_most=0.6)
    yield Finding("Bytes kept for a finished call", ours["bytes"], at_most=700)


def agents(server, options):
    ours, dbos = AGENTS[OURS], AGENTS["dbos"]
    with private_postgres() as (url, version):
        tuning = tuned(server, dbos, dbos.busy, 64, lambda figures: figures["per_second"], url)
        print(f"dbos: {tuning}", file=sys.stderr)
        rounds = [
            (
                trial(server, ours, ours.busy[0], IN_FLIGHT, options.seconds),
                trial(server, dbos, tuning, 64, options.seconds, url),
            )
            for _ in range(options.rounds)
        ]
    mine, theirs = (medians(trials) for trials in zip(*rounds, strict=True))
    rows = [(OURS, mine), (f"{label('dbos', dbos)} on PostgreSQL {version}", theirs)]
    table(
        ["", "Agents a second", "Python µs an agent"],
        [[name, row["per_second"], row["python_us"]] for name, row in rows],
    )
    yield Finding("Agents a second, against DBOS", mine["per_second"] / theirs["per_second"], at_least=15)
