"""The demo: the files of one simulated town, and the study file that analyses them."""

from pathlib import Path
from typing import Any

import polars as pl
import tomli_w

from hardship.compute.parallel import generator
from hardship.editable import create
from hardship.language import Language, local, speaking, tr
from hardship.synthetic import registers, silc, sources
from hardship.synthetic.services import SERVICES
from hardship.synthetic.town import ITEMS, TENURES, TYPES, YEARS, Town, town_maps

SEED = 2021
_INPUTS = "inputs"
_LABELS = {
    "district": tr("District"),
    "ward": tr("Ward"),
    "type": tr("Household type"),
    "tenure": tr("Tenure"),
    "jobless": tr("Nobody in work"),
    "age": tr("Age"),
    "income": tr("Income"),
    "arrears_later": tr("Arrears a year later"),
    "joined": tr("Claimed the energy allowance"),
    "street": tr("Street"),
    "debt_relief": SERVICES["Debt"][0],
    **{f"type={name}": name for name in TYPES},
    **{f"tenure={name}": name for name in TENURES},
    **{item: label for item, (label, *_) in ITEMS.items()},
    **{label: label for label, *_ in SERVICES.values()},
}


def town_files(town: Town, seed: int = SEED) -> dict[str, pl.DataFrame | str]:
    rounds = [sources.survey(town, year, generator(seed, "survey", year)) for year in range(len(YEARS))]
    panel = sources.panel(town, generator(seed, "panel"))
    answers, outcomes = sources.early_warning(panel)
    nodes, edges, months = sources.streets(town, generator(seed, "streets"))
    areas = [(label, local(area)) for label, area, *_ in SERVICES.values()]
    districts, wards = town_maps(generator(seed, "map"))
    by_ward, register = sources.by_ward(town, rounds[-1])
    cross = silc.cross_section(generator(seed, "cross"), 2000)
    return {
        "survey.csv": pl.concat(rounds).drop("household"),
        "survey_2024.csv": rounds[-1],
        "panel.csv": panel,
        "panel_2023.csv": answers,
        "arrears_2024.csv": outcomes,
        **sources.register_files(town, generator(seed, "registers")),
        "policy_areas.csv": pl.DataFrame(areas, ["service", "area"], orient="row"),
        "street_households.csv": nodes,
        "street_ties.csv": edges,
        "street_months.csv": months,
        "survey_wards.csv": by_ward,
        "register.csv": register,
        **{f"silc/cross/{kind}.csv": file for kind, file in cross.items()},
        **{
            f"silc/long/{kind}.csv": file for kind, file in silc.longitudinal(generator(seed, "long")).items()
        },
        "districts.geojson": districts,
        "wards.geojson": wards,
        "labels.csv": pl.DataFrame({"column": list(_LABELS), "label": list(map(local, _LABELS.values()))}),
    }


def _link() -> dict[str, Any]:
    spells = {"person": "person", "household": "household", "start": "from", "end": "until"}
    records = {"person": "person", "date": "date", "split": "service", "absence": "no"}
    return {
        "start": registers.START,
        "end": registers.END,
        "population": {"file": "households.csv", "household": "household"},
        "members": {"file": "members.csv", **spells},
        "registers": {"services": {"file": "services.csv", **records}},
    }


def analyses() -> dict[str, dict[str, Any]]:
    """The study file's tables."""
    items = {"items": list(ITEMS), "missing": "refused"}
    sampled = {"weight": "weight", "strata": "district", "psu": "block"}
    areas = {"area": "district", "map": "districts.geojson", "by": ["type"]}
    rounds = {"time": "year", "rounds": "independent"}
    questionnaire = {"ask": ["warm=yes+arrears=no"], "folds": 5, "lengths": [3, 6], "points": 500}
    followed = {"id": "household", "time": "year", "by": "type", "covariates": ["tenure", "jobless"]}
    debts = {"target": "Debt relief", "hold": ["Debt relief", "Financial support"]}
    compared = {"by": "tenure", "subgroups": "type,tenure", "bootstrap": 400, "stability": 570}
    arrears = {"outcomes": "arrears_2024.csv", "id": "household", "target": ["arrears_later"]}
    streets = {"nodes": "street_households.csv", "edges": "street_ties.csv", "panel": "street_months.csv"}
    roles = {"id": "household", "target": "joined", "group": "street", "leader": "leader"}
    wards = {"survey": "survey_wards.csv", "census": "register.csv", "area": "ward", "within": "district"}
    measures = {"cutoff": ["3/9", "5/9"], "income": "income"}
    return {
        "measure": {"file": "survey.csv", **items, **sampled, **areas, **measures, **rounds},
        "areas": {**wards, "income": "income", **sampled, "map": "wards.geojson"},
        "classes": {
            "file": "survey_2024.csv",
            "id": "household",
            **items,
            **sampled,
            **areas,
            **questionnaire,
        },
        "dynamics": {"file": "panel.csv", **items, **followed},
        "network": {"file": "link:households", "groups": "policy_areas.csv", **debts, **compared},
        "risk": {"file": "panel_2023.csv", **arrears, "audit": ["type"], "missing": "refused"},
        "takeup": {**streets, **roles, "repeats": 1},
        "link": _link(),
    }


def _located(value: Any, files: set[str]) -> Any:
    if isinstance(value, dict):
        return {key: _located(item, files) for key, item in value.items()}
    return f"{_INPUTS}/{value}" if isinstance(value, str) and value in files else value


def write_study(directory: Path, files: dict[str, pl.DataFrame | str], study: dict[str, Any]) -> Path:
    for name, content in files.items():
        text = content if isinstance(content, str) else content.write_csv()
        create(directory / _INPUTS / name, text.encode())
    opening = "# Edit this file or the inputs, then: hardship run study.toml\n"
    heading = {"format": 1, "out": ".", "labels": "labels.csv"}
    create(
        directory / "study.toml", (opening + tomli_w.dumps(_located(heading | study, set(files)))).encode()
    )
    return directory / "study.toml"


def write_demo(directory: Path, language: str = "en") -> Path:
    """Write the inputs and the study file, and return the latter."""
    with speaking(Language.of(language, {})):
        heading = {
            "title": str(tr("Household hardship in a simulated town")),
            "notice": str(tr("Everything here is simulated. No figure describes real households.")),
            "language": str(Path(language).resolve()) if Path(language).is_file() else language,
        }
        return write_study(directory, town_files(Town.draw(generator(SEED, "town"))), heading | analyses())
