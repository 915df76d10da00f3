"""What a run's requests cost, and what happened in them."""

from itertools import pairwise

from chat import Exchange, Json, Message
from tokens import count, size

CACHED, FRESH, OUTPUT = 0.1, 1.25, 5.0
RECALL_TOOLS = ("search_trace", "read_trace")


def cost_figures(exchanges: list[Exchange]) -> Json:
    """The cache holds the longest run of messages that also began an earlier request."""
    cache: set[int] = set()
    cached = fresh = 0
    for exchange in exchanges:
        prefix = 0
        for message in exchange.prompt:
            prefix = hash((prefix, message))
            if prefix in cache:
                cached += size([message])
            else:
                fresh += size([message])
            cache.add(prefix)
    output = size(exchange.reply for exchange in exchanges)
    return {
        "cost": round(CACHED * cached + FRESH * fresh + OUTPUT * output),
        "cached_tokens": cached,
        "fresh_tokens": fresh,
        "output_tokens": output,
    }


def fold_figures(exchanges: list[Exchange]) -> Json:
    """A fold is mid-task if the model has run a command since its last answer."""
    folds = mid_task = 0
    is_working = False
    for last, following in pairwise(exchanges):
        if not last.reply.calls:
            is_working = False
        elif any(call.name == "shell" for call in last.reply.calls):
            is_working = True
        if not last.is_extended_by(following.prompt):
            folds += 1
            mid_task += is_working
    return {"folds": folds, "mid_task_folds": mid_task}


def traffic_figures(exchanges: list[Exchange], transcript: list[Message]) -> Json:
    calls = [call for exchange in exchanges for call in exchange.reply.calls]
    # Each prompt opens with the tools and the system prompt, which the budget leaves out.
    peak = max(size(exchange.prompt[2:]) for exchange in exchanges)
    return {
        **cost_figures(exchanges),
        **fold_figures(exchanges),
        "requests": len(exchanges),
        "recalls": sum(call.name in RECALL_TOOLS for call in calls),
        "notes_tokens": [
            count(call.arguments) for call in calls if call.name == "keep_notes"
        ],
        "result_tokens": size(entry for entry in transcript if entry.role == "tool"),
        "history_tokens": size(transcript),
        "peak_tokens": peak,
    }
