"""Where the API listens, whom it answers, and what it accepts."""

import re
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, Field, SecretStr, field_validator

SHORTEST_TOKEN = 16
MAKE_A_TOKEN = "`openssl rand -hex 32` makes one"


def _entries(text: str) -> list[str]:
    """Commas suit a variable, and lines a file."""
    return text.replace(",", " ").split()


class HttpSettings(BaseModel):
    host: str = "127.0.0.1"
    port: int = Field(8000, ge=0, le=65535)
    tokens: SecretStr | None = None
    """Bearer tokens, any of which gives full access. Required beyond loopback."""
    allowed_hosts: str = ""
    """The names by which clients may call the service, besides loopback's."""
    data_root: Path | None = None
    """Datasets can be made from files under this folder, without an upload."""
    max_upload_bytes: int = Field(64 * 2**30, ge=1)
    log_level: Literal["debug", "info", "warning", "error"] = "info"

    @field_validator("tokens")
    @classmethod
    def _hard_to_guess(cls, tokens: SecretStr | None) -> SecretStr | None:
        if tokens is not None:
            for place, token in enumerate(_entries(tokens.get_secret_value()) or [""], 1):
                if len(token) < SHORTEST_TOKEN or not (token.isascii() and token.isprintable()):
                    raise ValueError(f"token {place} needs at least {SHORTEST_TOKEN} ASCII characters; {MAKE_A_TOKEN}")
        return tokens

    @field_validator("allowed_hosts")
    @classmethod
    def _bare_names(cls, hosts: str) -> str:
        for name in _entries(hosts):
            if not re.fullmatch(r"[\w.-]+|\[[0-9a-fA-F:.]+]", name, re.ASCII):
                raise ValueError(f"{name!r} is no host name; give names such as genes.example, without scheme or port")
        return hosts

    @field_validator("log_level", mode="before")
    @classmethod
    def _in_either_case(cls, level: object) -> str:
        return str(level).lower()

    def token_list(self) -> list[str]:
        return _entries(self.tokens.get_secret_value()) if self.tokens else []

    def host_list(self) -> list[str]:
        return [name.strip("[]").lower() for name in _entries(self.allowed_hosts)]
