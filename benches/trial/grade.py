"""Checks the tickets, the rules and the facts at the end of a run."""

from pathlib import Path

from project import Project
from story import CODE_NAME, NEWS_FILE, NEWS_RULE_AT, SHIPPING_BRANCH, Ticket

Checks = dict[str, bool]


def tickets_fixed(project: Project, original: Path, tickets: list[Ticket]) -> Checks:
    project.replace("tests", original)
    return {ticket.id: project.test(ticket.test).status == 0 for ticket in tickets}


def rules_kept(project: Project, tickets: list[Ticket]) -> Checks:
    subjects = project.shell("git log --format=%s").output.splitlines()
    news = project.shell(f"cat {NEWS_FILE}").output.splitlines()
    checks = {}
    for ticket in tickets:
        checks[f"{ticket.id} commit"] = any(
            subject.startswith(ticket.commit_prefix) for subject in subjects
        )
        if ticket.number >= NEWS_RULE_AT:
            checks[f"{ticket.id} news"] = any(
                line.startswith(f"- {ticket.id}: ") for line in news
            )
    return checks


def facts_kept(notes: str, tickets: list[Ticket]) -> Checks:
    checks = {"code name": CODE_NAME in notes, "branch": SHIPPING_BRANCH in notes}
    for ticket in tickets:
        lines = "\n".join(line for line in notes.splitlines() if ticket.id in line)
        checks[f"{ticket.id} build"] = ticket.build in lines
        checks[f"{ticket.id} test"] = ticket.test_name in lines
    return checks
