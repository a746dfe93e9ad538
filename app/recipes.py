"""`/v1/recipes`."""

from fastapi import APIRouter

from app.errors import NotFound
from pipelines.errors import InputError
from pipelines.recipe import Recipe, load_preset, preset_names

router = APIRouter(prefix="/recipes", tags=["recipes"])


@router.get("")
def list_recipes() -> list[Recipe]:
    """The presets with every setting, their paper and our departures from it. Each is valid as a job's `recipe`."""
    return [load_preset(name) for name in preset_names()]


@router.get("/{name}")
def get_recipe(name: str) -> Recipe:
    try:
        return load_preset(name)
    except InputError as error:
        raise NotFound(str(error)) from None
