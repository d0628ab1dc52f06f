"""Finding a real model for the demo from a key in the environment."""

import os

from deskhand.cli import config_file
from deskhand.cli.settings import ModelSettings

# Each provider's Chat Completions address, and a small model of theirs that calls tools.
_PROVIDERS = {
    "OPENAI": ("https://api.openai.com/v1", "gpt-5.4-mini"),
    "ANTHROPIC": ("https://api.anthropic.com/v1", "claude-haiku-5-5"),
    "GEMINI": ("https://generativelanguage.googleapis.com/v1beta/openai", "gemini-3.8-flash"),
    "DEEPSEEK": ("https://api.deepseek.com/v1", "deepseek-flash"),
}
KEYS = [f"{provider}_API_KEY" for provider in _PROVIDERS]


def from_environment() -> ModelSettings | None:
    for provider, (base_url, model) in _PROVIDERS.items():
        if key := os.environ.get(f"{provider}_API_KEY"):
            # A key that was issued for a proxy must go to that proxy.
            if proxy := os.environ.get(f"{provider}_BASE_URL", "").rstrip("/"):
                base_url = f"{proxy}/v1" if provider == "ANTHROPIC" else proxy
            found = {"model": model, "base_url": base_url, "api_key": key}
            return config_file.validated(
                ModelSettings, {"provider": "openai-compatible", **found}, f"{provider}_*"
            )
    return None
