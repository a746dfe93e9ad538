"""Telling apart the learning curves of networks that have the same name in several parts of a job."""

from dataclasses import replace

from pipelines.runtime import Runtime


def under_heading(runtime: Runtime, heading: str) -> Runtime:
    if not heading:
        return runtime
    return replace(runtime, on_epoch=lambda curve, point: runtime.on_epoch(f"{heading}: {curve}", point))
