from relay_actors import AgentContext, Relay, Worker
from relay_actors.llm import agent_conversation
from tests.docs.pages._model import TEXT, model_server


async def walk(page):
    paid = []

    async def pay(amount: int) -> None:
        paid.append(amount)

    page.give(pay=pay, AgentContext=AgentContext, agent_conversation=agent_conversation)
    async with model_server():
        assert await page.run("class Score") == "score=80\n"
        await page.run("approval_timeout")
        async with Relay() as relay, Worker(page["app"], relay):
            for kind, answer in (("clerk", False), ("buyer", True)):
                start = await relay.cursor()
                agent = await relay.spawn(kind, "Pay Acme")
                asked = await relay.once("question.asked", after=start)
                assert asked.question == 'Run pay with {"amount":900}?'
                await relay.answer(asked.question_id, answer)
                await agent.result()
            assert paid == [900]

            page.give(relay=relay)
            assert await page.run("chat=True") == f"{TEXT}\n"
            await page.run("essayist")
            assert await (await relay.spawn(page["essayist"], "ferns")).result() == TEXT
