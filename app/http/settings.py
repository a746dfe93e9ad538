"""Where the API listens, and what it accepts."""

from pathlib import Path

from pydantic import BaseModel, Field


class HttpSettings(BaseModel):
    host: str = "127.0.0.1"
    port: int = Field(8000, ge=0, le=65535)
    data_root: Path | None = None
    """Datasets can be made from files under this folder, without an upload."""
    max_upload_bytes: int = Field(64 * 2**30, ge=1)
