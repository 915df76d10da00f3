"""How to point each real client at the proxy, and start it on the task."""

import json
import os
import shutil
import sys
from collections.abc import Callable
from functools import partial
from itertools import product
from pathlib import Path
from typing import NamedTuple

from task import ASIDE, BETA, SURVEY_RESULT, TASK

HERE = Path(__file__).resolve().parent

# The whole run is well over this, so a client that judged by its own history would compact.
CONTEXT_TOKENS = 40_000


class Needs(NamedTuple):
    """What a run must show, beyond the right answer and no refusal."""

    is_folded: bool = True
    has_notes: bool = True
    is_refused: bool = False  # from half way, the provider refuses the proxy's tools
    side_requests: int = 0  # any more would be the client compacting by itself
    edits: int = 0  # how often the client changes its history
    shown: str = ""  # what the model must be shown at some time
    heads: tuple[str, ...] = ()  # what each request's first line and headers must hold


class Launch(NamedTuple):
    command: list[str]
    variables: dict[str, str]
    needs: Needs = Needs()


def codex(model: str, is_built_in: bool, home: Path, url: str) -> Launch:
    custom = f"""
        model_provider = "foldback"
        [model_providers.foldback]
        name = "Foldback"
        base_url = "{url}/v1"
        env_key = "OPENAI_API_KEY"
        wire_api = "responses"
    """
    provider = f'openai_base_url = "{url}/v1"' if is_built_in else custom
    (home / ".codex").mkdir()
    (home / ".codex/config.toml").write_text(f"""
        model = "{model}"
        model_auto_compact_token_limit = {CONTEXT_TOKENS}
        approval_policy = "never"
        sandbox_mode = "danger-full-access"
        check_for_update_on_startup = false
        {provider}
        [analytics]
        enabled = false
        [feedback]
        enabled = false
        [features]
        plugins = false
        remote_plugin = false
        apps = false
        daemon_auto_start = false
    """)
    return Launch(
        ["codex", "exec", "--skip-git-repo-check", TASK], {"CODEX_API_KEY": "dummy"}
    )


def opencode(provider: str, model: str, home: Path, url: str) -> Launch:
    models = {model: {"limit": {"context": CONTEXT_TOKENS + 4_000, "output": 4_000}}}
    settings: dict[str, object] = {
        "options": {"baseURL": f"{url}/v1", "apiKey": "dummy"},
        "models": models,
    }
    if provider == "compatible":
        settings["npm"] = "@ai-sdk/openai-compatible"
    config = {
        "model": f"{provider}/{model}",
        "small_model": f"{provider}/{model}",
        "provider": {provider: settings},
    }
    (home / "opencode.json").write_text(json.dumps(config))
    switches = ("AUTOUPDATE", "MODELS_FETCH", "DEFAULT_PLUGINS")
    return Launch(
        ["opencode", "run", TASK],
        {f"OPENCODE_DISABLE_{switch}": "1" for switch in switches},
        Needs(side_requests=1),  # for a title
    )


def mini(model: str, home: Path, url: str) -> Launch:
    variables = {
        "MSWEA_CONFIGURED": "1",
        "MSWEA_COST_TRACKING": "ignore_errors",
        "LITELLM_LOCAL_MODEL_COST_MAP": "True",
    }
    return Launch(
        ["mini", "-y", "--exit-immediately", "-l", "0", "-m", model, "-t", TASK],
        variables,
    )


def script(name: str, *arguments: str) -> list[str]:
    return [sys.executable, str(HERE / name), *arguments]


def sdk(protocol: str, feature: str, mode: str, home: Path, url: str) -> Launch:
    needs = {
        "async": Needs(shown=SURVEY_RESULT),
        "forced": Needs(has_notes=False),
        "128-tools": Needs(is_folded=False),
        "previous-id": Needs(is_folded=False),
        "thread": Needs(is_folded=False),
    }
    command = script("sdk_agent.py", protocol, mode, feature)
    return Launch(command, {}, needs.get(feature, Needs()))


def framework(
    name: str, protocol: str, mode: str, form: str, home: Path, url: str
) -> Launch:
    return Launch(script("framework_agent.py", name, protocol, mode, form), {})


def vercel(protocol: str, mode: str, form: str, home: Path, url: str) -> Launch:
    # Node looks for packages beside the script, and npm puts their programs in node_modules/.bin.
    packages = [Path(folder).parent for folder in os.get_exec_path()]
    installed = [folder for folder in packages if (folder / "@ai-sdk").is_dir()]
    assert installed, "no node_modules/.bin on PATH has the Vercel AI SDK beside it"
    (home / "node_modules").symlink_to(installed[0])
    agent = shutil.copy(HERE / "vercel_agent.mjs", home)
    return Launch(["node", str(agent), protocol, mode, form, TASK], {})


def claude_code(mode: str, form: str, home: Path, url: str) -> Launch:
    needs = Needs(side_requests=1, edits=1, shown=ASIDE, heads=("?beta=true", BETA))
    return Launch(script("claude_code_agent.py", mode, form), {}, needs)


def refused(name: str, home: Path, url: str) -> Launch:
    needs = Needs(is_folded=False, is_refused=True)
    return AGENTS[name](home, url)._replace(needs=needs)


PROTOCOLS = ("chat", "responses", "messages")
MODES = ("stream", "whole")
FORMS = ("plain", "typed")
FEATURES = {
    "chat": ("plain", "forced", "128-tools"),
    "responses": ("plain", "async", "previous-id"),
    "messages": ("plain", "async", "server-tool", "program", "thread"),
}
FRAMEWORKS = {
    "langgraph": PROTOCOLS,
    "pydantic-ai": PROTOCOLS,
    "openai-agents": ("chat", "responses"),
}

AGENTS: dict[str, Callable[[Path, str], Launch]] = {
    "codex built-in": partial(codex, "gpt-6.3-astra", True),
    "codex custom": partial(codex, "gpt-5.5", False),
    "opencode chat": partial(opencode, "compatible", "any"),
    "opencode responses": partial(opencode, "openai", "gpt-5.5"),
    "opencode messages": partial(opencode, "anthropic", "claude-opus-5-5"),
    "mini chat": partial(mini, "openai/any"),
    "mini messages": partial(mini, "anthropic/claude-opus-5-5"),
}
for protocol, mode in product(PROTOCOLS, MODES):
    for feature in FEATURES[protocol]:
        AGENTS[f"sdk {protocol} {feature} {mode}"] = partial(
            sdk, protocol, feature, mode
        )
for mode, form in product(MODES, FORMS):
    AGENTS[f"claude-code {mode} {form}"] = partial(claude_code, mode, form)
    for protocol in PROTOCOLS:
        AGENTS[f"vercel {protocol} {mode} {form}"] = partial(
            vercel, protocol, mode, form
        )
    for name, protocols in FRAMEWORKS.items():
        for protocol in protocols:
            AGENTS[f"{name} {protocol} {mode} {form}"] = partial(
                framework, name, protocol, mode, form
            )
for protocol, mode in product(PROTOCOLS, MODES):
    AGENTS[f"vercel {protocol} {mode} refused"] = partial(
        refused, f"vercel {protocol} {mode} plain"
    )
