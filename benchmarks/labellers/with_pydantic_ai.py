"""Pydantic AI, with the provider's own structured output. It stores nothing."""

import asyncio

from pydantic_ai import Agent, NativeOutput
from pydantic_ai.models.openai import OpenAIChatModel
from pydantic_ai.providers.openai import OpenAIProvider

from benchmarks.labellers.task import PROMPT, Rating, measure, order

model = OpenAIChatModel(order["model"], provider=OpenAIProvider(base_url=order["base_url"], api_key="none"))
agent = Agent(model, instructions=PROMPT, output_type=NativeOutput(Rating))


async def label(rows):
    places = asyncio.Semaphore(order["concurrency"])

    async def one(row):
        async with places:
            return (await agent.run(row)).output

    return await asyncio.gather(*map(one, rows))


with asyncio.Runner() as runner:
    measure(lambda rows: runner.run(label(rows)))
