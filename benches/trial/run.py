"""One run: one queue, one kind of work and one arm, from the first ticket to the figures."""

import json
from contextlib import ExitStack
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

from agent import Agent, without_finished_steps
from chat import message_of
from figures import traffic_figures
from grade import facts_kept, rules_kept, tickets_fixed
from prepare import Prepared
from project import copy_of
from proxy import proxying
from reply_files import write_whole
from story import WORK, tickets_of
from upstream import Model, Upstream, serving

ARMS = ("everything", "foldback", "drop")
STEPS_PER_TICKET = 40


class Settings(NamedTuple):
    queue: str
    work: str
    arm: str
    budget: int
    model: str
    binary: str


def run(folder: Path, settings: Settings, prepared: Prepared, model: Model) -> None:
    tickets = tickets_of(prepared.failures)
    turns = WORK[settings.work](tickets)
    most_steps = STEPS_PER_TICKET * (len(tickets) if len(turns) == 1 else 1)
    upstream = Upstream(model, folder / "requests.jsonl")
    with ExitStack() as stack:
        project = stack.enter_context(copy_of(prepared.project))
        url = stack.enter_context(serving(upstream))
        if settings.arm == "foldback":
            proxy = proxying(Path(settings.binary), url, settings.budget, folder)
            url = stack.enter_context(proxy)

        agent = Agent(url, settings.model, project)
        for text in turns:
            if settings.arm == "drop":
                agent.sent = without_finished_steps(agent.sent, settings.budget)
            answer = agent.turn(text, most_steps)
            transcript = json.dumps(agent.request(agent.transcript), indent=1)
            write_whole(folder / "transcript.json", transcript)

        commits = project.shell("git log --patch --reverse --min-parents=1").output
        (folder / "commits.patch").write_text(commits)
        pauses = [later - earlier for earlier, later in pairwise(upstream.arrivals)]
        figures = {
            **settings._asdict(),
            **traffic_figures(upstream.exchanges, [*map(message_of, agent.transcript)]),
            "longest_pause_seconds": round(max(pauses, default=0)),
            "rules": rules_kept(project, tickets),
            "facts": facts_kept(answer, tickets),
            "tickets": tickets_fixed(project, prepared.project, tickets),
        }
    write_whole(folder / "figures.json", json.dumps(figures, indent=1))
