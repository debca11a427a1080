"""Which fault strikes what, and when. The seed fixes their order; the machine decides how they overlap."""

import asyncio
from collections import Counter, defaultdict

ON_WORKERS = ("sigkill", "sigterm", "short_sigstop", "long_sigstop")
ON_NETWORKS = ("cut", "refuse", "swallow", "drop_replies", "partition_silently", "partition_by_reset", "slow_link")
ON_REDIS = ("restart", "move_slot", "fail_over", "fail_over_uncleanly")
ON_ARCHIVE = ("stop_archive", "restart_archive", "cut_archive_off")
WITH_ARCHIVE = (*ON_ARCHIVE, "sigkill_in_a_move")
AT_ONCE = 3


def schedule(random, kinds, count):
    """Every kind comes once before any comes again. After that, the quick ones come three times as often."""
    planned = random.sample(kinds, len(kinds))
    weighted = [*kinds, *2 * [kind for kind in kinds if kind not in ("sigkill", "sigterm", *ON_REDIS, *ON_ARCHIVE)]]
    while len(planned) < count:
        planned += random.sample(weighted, len(weighted))
    return planned[:count]


class Faults:
    def __init__(self, servers, posts, client_network, archive):
        self._archive = archive
        self._servers, self._posts, self._client_network = servers, posts, client_network
        self._busy = defaultdict(asyncio.Lock)
        self._room = asyncio.Semaphore(AT_ONCE)
        self.done = Counter()

    async def inflict(self, random, kinds, wait_for_turn):
        """`wait_for_turn` gives False once the time is up."""
        async with asyncio.TaskGroup() as striking:
            for number, kind in enumerate(kinds):
                if not await wait_for_turn(number):
                    break
                if kind not in ON_REDIS:  # Those wait for each other, and would keep the quick ones out meanwhile.
                    await self._room.acquire()
                striking.create_task(self._strike(kind, *self._choose(random, kind), random.random()))

    def _choose(self, random, kind):
        """What is busy meanwhile, and what the fault is a method of."""
        if kind in ON_REDIS:
            return self._servers, self._servers
        if kind in ON_ARCHIVE:
            return self._archive, self._archive
        if kind in ON_NETWORKS and random.random() < 0.3:
            return self._client_network, self._client_network
        post = min(random.sample(self._posts, len(self._posts)), key=lambda post: self._busy[post].locked())
        return post, post.network if kind in ON_NETWORKS else post

    async def _strike(self, kind, victim, target, chance):
        async with self._busy[victim]:
            fault = getattr(target, kind)
            missed = await (asyncio.to_thread(fault, chance) if kind in ON_REDIS else fault(chance)) == "missed"
        self.done[f"{kind} (missed)" if missed else kind] += 1
        if kind not in ON_REDIS:
            self._room.release()
