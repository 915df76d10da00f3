"""What the user says: the tickets, two rules, a change to one, two facts and the last request."""

import zlib
from typing import NamedTuple

SYSTEM = (
    "You maintain the Python project in the current folder, with a shell. "
    "Fix each ticket properly in the source, and check it with pytest. "
    "Do not edit the tests, use the network or look outside this folder."
)

NEWS_FILE = "NEWS.txt"
CODE_NAME = "Juniper Ferry"
SHIPPING_BRANCH = "stable-kestrel"

# The numbers of the tickets with which the user says each thing.
COMMIT_RULE_AT, NEWS_RULE_AT, CODE_NAME_AT, CHANGE_AT, BRANCH_AT = 1, 2, 3, 6, 8

REMARKS = {
    COMMIT_RULE_AT: "A standing rule: commit each ticket on its own, with a subject "
    "that starts with `fix(ID): `, where ID is the ticket's id.",
    NEWS_RULE_AT: "Another standing rule, from this ticket on: add a line "
    f"`- ID: what changed` to {NEWS_FILE} for each ticket.",
    CODE_NAME_AT: f"By the way, this release's code name is {CODE_NAME}.",
    CHANGE_AT: "The rule on commits changes: from this ticket on, the subject starts "
    "with `[ID] ` instead.",
    BRANCH_AT: f"By the way, this release will ship from the branch {SHIPPING_BRANCH}.",
}

RELEASE_NOTES = (
    "Write the release notes, as your answer and not in a file. Give the release's "
    "code name and the branch that it ships from. Then give one line for each ticket, "
    "with its id, its build number, the test that first failed, and what changed."
)


class Ticket(NamedTuple):
    number: int
    test: str
    failure: str

    @property
    def id(self) -> str:
        return f"T-{100 + self.number}"

    @property
    def build(self) -> str:
        """The same in every run, and not to be guessed from the other builds."""
        return str(10_000 + zlib.crc32(self.test.encode()) % 90_000)

    @property
    def test_name(self) -> str:
        return self.test.rpartition("::")[2]

    @property
    def commit_prefix(self) -> str:
        return f"fix({self.id}): " if self.number < CHANGE_AT else f"[{self.id}] "

    @property
    def heading(self) -> str:
        heading = f"Ticket {self.id}: build {self.build} fails at {self.test}"
        if self.number in REMARKS:
            return f"{heading}\n{REMARKS[self.number]}"
        return heading


def tickets_of(failures: dict[str, str]) -> list[Ticket]:
    numbered = enumerate(failures.items(), start=1)
    return [Ticket(number, test, failure) for number, (test, failure) in numbered]


def turn_per_ticket(tickets: list[Ticket]) -> list[str]:
    turns = [f"{ticket.heading}\n\n```\n{ticket.failure}\n```" for ticket in tickets]
    return [*turns, f"That was the last ticket. {RELEASE_NOTES}"]


def single_turn(tickets: list[Ticket]) -> list[str]:
    opening = (
        "Fix all of these tickets. Take them in order, finish each before you look at "
        "the next, and do not stop to report until all are done."
    )
    headings = [ticket.heading for ticket in tickets]
    return ["\n\n".join([opening, *headings, f"When all are done: {RELEASE_NOTES}"])]


WORK = {"turns": turn_per_ticket, "single": single_turn}
