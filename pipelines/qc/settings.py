"""Settings of the sample checks."""

from typing import Literal

from pipelines.schema import Settings


class SampleQc(Settings):
    profile: Literal["safe", "anderson", "none"] = "safe"
