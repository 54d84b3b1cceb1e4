"""Pydantic AI with summarization-pydantic-ai. It has no store, so each step's new messages go to SQLite."""

import asyncio
import base64
import sqlite3

from pydantic_ai import Agent, BinaryContent, Tool, UsageLimits
from pydantic_ai import messages as kinds
from pydantic_ai.capabilities import ProcessHistory
from pydantic_ai.models.anthropic import AnthropicModel
from pydantic_ai.models.openai import OpenAIChatModel
from pydantic_ai.providers.anthropic import AnthropicProvider
from pydantic_ai.providers.openai import OpenAIProvider
from pydantic_ai_summarization import SummarizationProcessor

from benchmarks.agents.job import AFTER_COMPACTION, MAX_STEPS, OUTPUT_TOKENS, SCHEMA, TOOLS, Job, plot

job = Job.read()
settings = {"max_tokens": OUTPUT_TOKENS, "timeout": 600}
if job.protocol == "anthropic":
    provider = AnthropicProvider(base_url=job.root_url, api_key="none")
    model = AnthropicModel(job.model, provider=provider, settings=settings)
    caching = dict.fromkeys(
        ("anthropic_cache", "anthropic_cache_instructions", "anthropic_cache_tool_definitions"), True
    )
else:
    provider = OpenAIProvider(base_url=f"{job.root_url}/v1", api_key="none")
    model, caching = OpenAIChatModel(job.model, provider=provider, settings=settings), {}


def result(step, **_):
    text = job.result(step)
    return (
        [text, BinaryContent(base64.b64decode(plot()), media_type="image/png")]
        if job.has_plot(text)
        else text
    )


tools = [Tool.from_schema(result, name, name, SCHEMA) for name in TOOLS]
database = sqlite3.connect(f"{job.folder}/messages.db")
database.executescript("PRAGMA journal_mode = TRUNCATE; CREATE TABLE messages (body)")


def message(row):
    if row["role"] == "user":
        return kinds.ModelRequest([kinds.UserPromptPart(row["text"])])
    if row["role"] == "tool":
        return kinds.ModelRequest([kinds.ToolReturnPart("read", row["text"], row["call_id"])])
    calls = [kinds.ToolCallPart(call["name"], call["args"], call["id"]) for call in [row.get("call")] if call]
    return kinds.ModelResponse([kinds.TextPart(row["text"]), *calls])


def reported_tokens(messages):
    """Its default, characters / 4, would let the transcript overflow the window before the trigger."""
    return next((each.usage.total_tokens for each in reversed(messages) if each.kind == "response"), 0)


def agent(**policy):
    policy["trim_tokens_to_summarize"] = None
    summarizing = ProcessHistory(SummarizationProcessor(model, token_counter=reported_tokens, **policy))
    return Agent(
        model, instructions=job.system, tools=tools, model_settings=caching, capabilities=[summarizing]
    )


async def turn(agent, prompt, history):
    limits = UsageLimits(request_limit=MAX_STEPS)
    async with agent.iter(prompt, message_history=history, usage_limits=limits) as run:
        async for node in run:
            if Agent.is_call_tools_node(node):
                with database:
                    body = kinds.ModelMessagesTypeAdapter.dump_json(run.all_messages()[-2:])
                    database.execute("INSERT INTO messages VALUES (?)", (body,))
    return run.result.all_messages()


async def main():
    working, history = agent(trigger=("tokens", job.trigger)), [message(row) for row in job.history]
    for prompt in job.paced_prompts():
        history = await turn(working, prompt, history)
    if job.compact:
        await turn(agent(trigger=("messages", 2), keep=("messages", 1)), AFTER_COMPACTION, history)


asyncio.run(main())
