"""How jobs are kept and run."""

from pydantic import BaseModel, Field, SecretStr


class JobSettings(BaseModel):
    database_url: SecretStr | None = None
    """`postgresql://USER@HOST/DATABASE`. By default, SQLite in the data folder."""
    database_password: SecretStr | None = None
    embedded_worker: bool = True
    """Whether `genorisk serve` runs jobs itself."""
    queues: str = Field("cpu", pattern=r"^(cpu|gpu)(, ?(cpu|gpu))?$")
    concurrent_jobs: int = Field(1, ge=1, le=64)
    """For each worker and queue."""
    threads: int | None = Field(None, ge=1, le=1024)
    """For each job. By default, every core."""
    max_attempts: int = Field(3, ge=1)
    """How often a job is started before interruptions count as its failure."""
    worker_timeout: float = Field(30, ge=2, le=86_400)
    """Seconds without a heartbeat, after which a worker's jobs go to the others."""

    def queue_list(self) -> list[str]:
        return sorted({name.strip() for name in self.queues.split(",")})
