def waits_of(agent):
    async def read():
        return [(wait.type, wait.subject) for wait in (await agent.status()).waiting_on]

    return read


def state_of(agent):
    async def read():
        return (await agent.status()).state

    return read
