async def walk(page):
    from workers.frameworks import with_langgraph, with_openai_agents, with_pydantic_ai

    page.give(model=with_pydantic_ai.agent.model)
    await page.run("from pydantic_ai")
    page.give(model=with_openai_agents.model)
    await page.run("from agents")
    page.give(model=with_langgraph.model)


def variables():
    return {"OPENAI_AGENTS_DISABLE_TRACING": "1"}
