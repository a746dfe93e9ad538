import pytest

from pipelines.errors import InputError
from pipelines.recipe import Recipe, load_preset, preset_names, read_recipe
from pipelines.schema import parse_assignment


def changed(name, *assignments):
    return load_preset(name).overridden(dict(map(parse_assignment, assignments)))


@pytest.mark.parametrize("name", preset_names())
def test_a_preset_is_described_and_survives_json(name):
    recipe = load_preset(name)
    assert recipe.name == name
    assert recipe.description
    assert bool(recipe.departures) == bool(recipe.paper)
    assert Recipe.model_validate_json(recipe.model_dump_json()) == recipe


def test_a_setting_is_reached_by_any_unambiguous_end_of_its_path():
    recipe = changed("preterm", "widths=40,20", "classifier.epochs=7", "association.thresholds=1e-4")
    assert (recipe.learners[0].widths, recipe.learners[0].classifier.epochs) == ((40, 20), 7)
    assert recipe.steps[-1].thresholds == (1e-4,)


@pytest.mark.parametrize(
    ("assignment", "message"),
    [
        ("epochs=3", "ambiguous.*pretraining.epochs.*classifier.epochs"),
        ("epocs=3", "no setting 'epocs'.*classifier.epochs"),
        ("classifier.dropout=1.5", "dropout: Input should be less than 1"),
        ("pretraining.rate=0.005", "ADADELTA would ignore rate"),
        ("widths=50,100", "smaller than the one before"),
        ("widths", "expected KEY=VALUE"),
    ],
)
def test_a_bad_setting_is_refused_by_name(assignment, message):
    with pytest.raises(InputError, match=message):
        changed("preterm", assignment)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('[[learners]]\nkind = "logistic\n', r"mine.toml: .*line 2"),
        ('[[learners]]\nkind = "svm2"', "mine.toml: learners.0"),
    ],
)
def test_a_bad_recipe_file_is_refused_with_its_place(tmp_path, text, message):
    (tmp_path / "mine.toml").write_text(text)
    with pytest.raises(InputError, match=message):
        read_recipe(tmp_path / "mine.toml")
