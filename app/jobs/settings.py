"""How jobs are kept and run."""

from pydantic import BaseModel, Field


class JobSettings(BaseModel):
    concurrent_jobs: int = Field(1, ge=1, le=64)
    threads: int | None = Field(None, ge=1, le=1024)
    """For each job. By default, every core."""
    max_attempts: int = Field(3, ge=1)
    """How often a job is started before interruptions count as its failure."""
