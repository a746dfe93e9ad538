"""Workers, and which of them runs a job."""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    op.create_table("installation", sa.Column("id", sa.String, primary_key=True))
    op.create_table(
        "workers",
        sa.Column("id", sa.String, primary_key=True),
        sa.Column("host", sa.String, nullable=False),
        sa.Column("queues", sa.JSON, nullable=False),
        sa.Column("slots", sa.Integer, nullable=False),
        sa.Column("threads", sa.Integer, nullable=False),
        sa.Column("started_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("heartbeat_at", sa.DateTime(timezone=True), nullable=False),
    )
    op.add_column("jobs", sa.Column("queue", sa.String, nullable=False, server_default="cpu"))
    op.add_column("jobs", sa.Column("worker", sa.String))
    op.add_column("jobs", sa.Column("shift", sa.String))
    op.add_column("jobs", sa.Column("finishing", sa.Boolean, nullable=False, server_default=sa.false()))
    op.add_column("jobs", sa.Column("refused", sa.Boolean, nullable=False, server_default=sa.false()))
    _name_the_former_default_recipe()


def _name_the_former_default_recipe() -> None:
    """A job that was accepted without a recipe was checked against `preterm`, and its `set` has that recipe's keys."""
    jobs = sa.table("jobs", sa.column("id"), sa.column("kind"), sa.column("state"), sa.column("request", sa.JSON))
    unfinished = sa.select(jobs).where(jobs.c.kind == "train", jobs.c.state.in_(("queued", "running")))
    for job in op.get_bind().execute(unfinished).all():
        op.execute(jobs.update().where(jobs.c.id == job.id).values(request={"recipe": "preterm"} | job.request))
