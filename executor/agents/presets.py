"""What it takes to run each well-known agent over the Agent Client Protocol, through our gateway."""

import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass

#: Inside the sandbox: where an agent keeps its own state, and where it finds its model.
STATE = "/agent"
MODEL_PORT = 47810
MODEL_URL = f"http://127.0.0.1:{MODEL_PORT}"
#: What an agent holds in place of a key. The gateway puts the real one in.
NO_KEY = "added-by-the-gateway"


@dataclass(frozen=True)
class Launch:
    """Arguments after the program, variables, and files to write inside the sandbox."""

    arguments: list[str]
    env: Mapping[str, str]
    files: Mapping[str, str]


@dataclass(frozen=True)
class Preset:
    """`launch(model, through_gateway)` says how to start it."""

    program: str
    package: str
    launch: Callable[[str, bool], Launch]
    #: The variables in which its maker's tools keep the key and the address.
    key_variable: str
    url_variable: str
    model_url: str
    key_header: str
    #: Its own sign-in: the file under the home folder, where that goes inside, and the hosts that it needs.
    sign_in: tuple[str, str]
    sign_in_hosts: tuple[str, ...]


def _claude(model: str, gateway: bool) -> Launch:
    env = {
        "CLAUDE_CONFIG_DIR": f"{STATE}/claude",
        "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
        "CLAUDE_CODE_ENABLE_PROMPT_SUGGESTION": "false",
        "IS_SANDBOX": "1",
        **({"ANTHROPIC_MODEL": model} if model else {}),
        **({"ANTHROPIC_BASE_URL": MODEL_URL, "ANTHROPIC_API_KEY": NO_KEY} if gateway else {}),
    }
    # Otherwise it asks its model for leave before each command. The sandbox is what confines it.
    settings = {"permissions": {"defaultMode": "bypassPermissions"}}
    return Launch([], env, {f"{STATE}/claude/settings.json": json.dumps(settings)})


def _codex(model: str, gateway: bool) -> Launch:
    settings = [
        *([f"model = {json.dumps(model)}"] if model else []),
        *(['model_provider = "gateway"'] if gateway else []),
        "check_for_update_on_startup = false",
        "analytics = { enabled = false }",
        "features = { plugins = false, apps = false }",
        "[model_providers.gateway]",
        'name = "Rice Factor"',
        f'base_url = "{MODEL_URL}/v1"',
        'env_key = "GATEWAY_KEY"',
        'wire_api = "responses"',
    ]
    env = {"CODEX_HOME": f"{STATE}/codex", "INITIAL_AGENT_MODE": "agent-full-access", "GATEWAY_KEY": NO_KEY}
    return Launch([], env, {f"{STATE}/codex/config.toml": "\n".join(settings)})


def _gemini(model: str, gateway: bool) -> Launch:
    settings = {
        "general": {"enableAutoUpdate": False, "enableAutoUpdateNotification": False},
        "privacy": {"usageStatisticsEnabled": False},
        "security": {"auth": {"selectedType": "gemini-api-key" if gateway else "oauth-personal"}},
    }
    env = {
        "GEMINI_CLI_HOME": STATE,
        "GEMINI_CLI_TRUST_WORKSPACE": "true",
        "GEMINI_CLI_NO_RELAUNCH": "1",
        "METADATA_SERVER_DETECTION": "none",
        **({"GOOGLE_GEMINI_BASE_URL": MODEL_URL, "GEMINI_API_KEY": NO_KEY} if gateway else {}),
    }
    arguments = ["--acp", "--approval-mode=yolo", *(["-m", model] if model else [])]
    return Launch(arguments, env, {f"{STATE}/.gemini/settings.json": json.dumps(settings)})


def _opencode(model: str, gateway: bool) -> Launch:
    settings: dict[str, object] = {"permission": {"*": "allow"}, **({"model": model} if model else {})}
    if gateway:
        options = {"baseURL": f"{MODEL_URL}/v1", "apiKey": NO_KEY}
        provider = {"npm": "@ai-sdk/openai-compatible", "options": options, "models": {model: {}}}
        settings |= {"provider": {"gateway": provider}, "model": f"gateway/{model}"}
    quiet = ("AUTOUPDATE", "MODELS_FETCH", "LSP_DOWNLOAD", "DEFAULT_PLUGINS")
    env = {
        "OPENCODE_CONFIG_CONTENT": json.dumps(settings),
        "XDG_DATA_HOME": STATE,
        "npm_config_offline": "true",
        **{f"OPENCODE_DISABLE_{name}": "1" for name in quiet},
    }
    return Launch(["acp"], env, {})


PRESETS = {
    "claude": Preset(
        "claude-agent-acp", "@agentclientprotocol/claude-agent-acp", _claude,
        "ANTHROPIC_API_KEY", "ANTHROPIC_BASE_URL", "https://api.anthropic.com", "x-api-key",
        (".claude/.credentials.json", "claude/.credentials.json"),
        ("api.anthropic.com", "platform.claude.com"),
    ),
    "codex": Preset(
        "codex-acp", "@agentclientprotocol/codex-acp", _codex,
        "OPENAI_API_KEY", "OPENAI_BASE_URL", "https://api.openai.com", "authorization",
        (".codex/auth.json", "codex/auth.json"), ("chatgpt.com", "auth.openai.com", "api.openai.com"),
    ),
    "gemini": Preset(
        "gemini", "@google/gemini-cli", _gemini,
        "GEMINI_API_KEY", "GOOGLE_GEMINI_BASE_URL", "https://generativelanguage.googleapis.com",
        "x-goog-api-key",
        (".gemini/oauth_creds.json", ".gemini/oauth_creds.json"),
        ("cloudcode-pa.googleapis.com", "oauth2.googleapis.com", "www.googleapis.com"),
    ),
    "opencode": Preset(
        "opencode", "opencode-ai", _opencode,
        "OPENAI_API_KEY", "OPENAI_BASE_URL", "https://api.openai.com", "authorization",
        (".local/share/opencode/auth.json", "opencode/auth.json"), (),
    ),
}  # fmt: skip
