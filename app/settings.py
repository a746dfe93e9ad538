"""How this installation is set up: `GENORISK_` environment variables, which flags override."""

from pathlib import Path
from typing import Any, Self

from pydantic import Field, HttpUrl, SecretStr, ValidationError
from pydantic_settings import BaseSettings, SettingsConfigDict

from app.http.settings import HttpSettings
from app.jobs.settings import JobSettings
from pipelines.errors import InputError

PREFIX = "GENORISK_"


class AppSettings(BaseSettings, HttpSettings, JobSettings):
    model_config = SettingsConfigDict(env_prefix=PREFIX, env_ignore_empty=True, frozen=True)

    home: Path = Path("genorisk-home")
    """Holds the database, datasets, jobs and models."""

    java: Path | None = None
    h2o_memory: str | None = Field(None, pattern=r"^[1-9][0-9]*[mMgG]$")
    """The JVM's heap, such as `16g`. By default, up to half of the machine's memory."""
    h2o_port: int | None = Field(None, ge=1024, le=65534)
    """H2O takes this port and the next. By default, any free pair."""
    h2o_url: HttpUrl | None = None
    """A running cluster to use instead of starting one."""
    h2o_user: str | None = None
    h2o_password: SecretStr | None = None

    @classmethod
    def load(cls, **flags: Any) -> Self:
        """The environment's settings, overridden by the flags that are not None."""
        try:
            return cls(**{name: value for name, value in flags.items() if value is not None})
        except ValidationError as error:
            faults = (f"{PREFIX}{str(fault['loc'][0]).upper()}: {fault['msg']}" for fault in error.errors())
            raise InputError("; ".join(faults)) from None
