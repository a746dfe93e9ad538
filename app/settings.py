"""How this installation is set up: `GENORISK_` environment variables or secret files, which flags override."""

import os
import re
from pathlib import Path
from typing import Any, NamedTuple, Self

from pydantic import Field, HttpUrl, SecretStr, ValidationError, ValidationInfo, field_validator
from pydantic_settings import BaseSettings, SettingsConfigDict

from app.http.settings import HttpSettings
from app.jobs.settings import JobSettings
from pipelines.errors import InputError

PREFIX = "GENORISK_"
_H2O_PORTS = range(1024, 65535)
_HOST_AND_PORT = re.compile(r"((?:[\w-]{1,63}\.)*[\w-]{1,63}):([0-9]{1,5})", re.ASCII)


class Endpoint(NamedTuple):
    host: str
    port: int

    def __str__(self) -> str:
        return f"{self.host}:{self.port}"


class AppSettings(BaseSettings, HttpSettings, JobSettings):
    model_config = SettingsConfigDict(env_prefix=PREFIX, env_ignore_empty=True, frozen=True)

    home: Path = Path("genorisk-home")
    """Holds the database, datasets, jobs and models."""

    java: Path | None = None
    h2o_memory: str | None = Field(None, pattern=r"^[1-9][0-9]*[mMgG]$")
    """A JVM's heap, such as `16g`. By default, half of the machine's memory over the number of nodes."""
    h2o_port: int | None = Field(None, ge=_H2O_PORTS[0], le=_H2O_PORTS[-1])
    """The embedded JVM takes this port and the next. By default, any free pair."""
    h2o_patience: float = Field(60, ge=1, allow_inf_nan=False)
    """Seconds for which a node may be silent before it is taken for frozen."""
    h2o_nodes: str | None = None
    """`host:port` of each node of a shared cluster, separated by commas."""
    h2o_node: str | None = None
    """Which of them `genorisk h2o` runs."""
    h2o_url: HttpUrl | None = None
    """A running cluster to use instead of starting one. By default, the first of `h2o_nodes`."""
    h2o_user: str | None = None
    h2o_password: SecretStr | None = None
    flow_url: str | None = Field(None, pattern=r"^https?://\S+$")
    """Flow as a browser reaches it, if that is not as we do."""

    @property
    def h2o_members(self) -> tuple[Endpoint, ...]:
        return _endpoints(self.h2o_nodes)

    @field_validator("h2o_nodes")
    @classmethod
    def _check_nodes(cls, nodes: str | None) -> str | None:
        _endpoints(nodes)
        return nodes

    @field_validator("h2o_url", mode="before")
    @classmethod
    def _default_to_the_first_node(cls, url: object, info: ValidationInfo) -> object:
        members = _endpoints(info.data.get("h2o_nodes"))
        return f"http://{members[0]}" if url is None and members else url

    @field_validator("h2o_url")
    @classmethod
    def _without_a_login(cls, url: HttpUrl | None) -> HttpUrl | None:
        """The address is printed, and quoted in answers and errors."""
        if url and (url.username or url.password):
            raise ValueError(f"give the login in {PREFIX}H2O_USER and {PREFIX}H2O_PASSWORD, not in the address")
        return url

    @classmethod
    def load(cls, **flags: Any) -> Self:
        """The flags that are not None, then the environment, then the files in GENORISK_SECRETS_DIR."""
        secrets = os.environ.get(f"{PREFIX}SECRETS_DIR") or None
        try:
            if secrets:
                # pydantic-settings passes over a missing folder or file, which would leave a secret unset.
                for path in Path(secrets).expanduser().iterdir():
                    if path.name.upper().startswith(PREFIX) and not path.read_bytes().strip():
                        raise InputError(f"{PREFIX}SECRETS_DIR: {path} is empty.")
        except OSError as error:
            raise InputError(f"{PREFIX}SECRETS_DIR: cannot read {error.filename} ({error.strerror}).") from None
        try:
            return cls(_secrets_dir=secrets, **{name: value for name, value in flags.items() if value is not None})
        except ValidationError as error:
            faults = (f"{PREFIX}{str(fault['loc'][0]).upper()}: {fault['msg']}" for fault in error.errors())
            raise InputError("; ".join(faults)) from None


def _endpoints(text: str | None) -> tuple[Endpoint, ...]:
    endpoints: list[Endpoint] = []
    for entry in text.split(",") if text else ():
        parts = _HOST_AND_PORT.fullmatch(entry.strip())
        if not parts or int(parts[2]) not in _H2O_PORTS:
            raise ValueError(f"{entry!r} is not HOST:PORT with a port from {_H2O_PORTS[0]} to {_H2O_PORTS[-1]}")
        host, port = parts[1], int(parts[2])
        if any(host == other.host and abs(port - other.port) < 2 for other in endpoints):
            raise ValueError(f"{entry!r} overlaps another node; each takes its port and the next")
        endpoints.append(Endpoint(host, port))
    return tuple(endpoints)
