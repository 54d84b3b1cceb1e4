"""LangChain's `create_agent`, with its summarisation and caching middleware and its SQLite checkpointer."""

from langchain.agents import create_agent
from langchain.agents.middleware import SummarizationMiddleware
from langchain_anthropic import ChatAnthropic
from langchain_anthropic.middleware import AnthropicPromptCachingMiddleware
from langchain_core.messages import AIMessage, HumanMessage, ToolMessage
from langchain_core.tools import StructuredTool
from langchain_openai import ChatOpenAI
from langgraph.checkpoint.sqlite import SqliteSaver

from benchmarks.agents.job import AFTER_COMPACTION, MAX_STEPS, OUTPUT_TOKENS, SCHEMA, TOOLS, Job, plot

NODES_PER_STEP = 4

job = Job.read()
options = {"model": job.model, "api_key": "none", "max_tokens": OUTPUT_TOKENS, "timeout": 600}
if job.protocol == "anthropic":
    model, caching = ChatAnthropic(base_url=job.root_url, **options), [AnthropicPromptCachingMiddleware()]
else:
    model, caching = ChatOpenAI(base_url=f"{job.root_url}/v1", use_responses_api=False, **options), []


def result(step, **_):
    text = job.result(step)
    picture = {"type": "image", "base64": plot(), "mime_type": "image/png"}
    return [{"type": "text", "text": text}, picture] if job.has_plot(text) else text


tools = [StructuredTool(name=name, description=name, args_schema=SCHEMA, func=result) for name in TOOLS]
config = {"configurable": {"thread_id": "1"}, "recursion_limit": NODES_PER_STEP * MAX_STEPS}


def message(row):
    if row["role"] == "user":
        return HumanMessage(row["text"])
    if row["role"] == "tool":
        return ToolMessage(row["text"], tool_call_id=row["call_id"])
    return AIMessage(row["text"], tool_calls=[row["call"]] if "call" in row else [])


def agent(saver, **policy):
    policy["trim_tokens_to_summarize"] = None
    middleware = [SummarizationMiddleware(model, **policy), *caching]
    return create_agent(model, tools, system_prompt=job.system, middleware=middleware, checkpointer=saver)


with SqliteSaver.from_conn_string(f"{job.folder}/checkpoints.db") as saver:
    working, earlier = agent(saver, trigger=("tokens", job.trigger)), [message(row) for row in job.history]
    for prompt in job.paced_prompts():
        working.invoke({"messages": [*earlier, HumanMessage(prompt)]}, config)
        earlier = []
    if job.compact:
        compacting = agent(saver, trigger=("messages", 2), keep=("messages", 1))
        compacting.invoke({"messages": [HumanMessage(AFTER_COMPACTION)]}, config)
