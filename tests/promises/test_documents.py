"""Files of each released version, which every later release must open whole. Never edit them.

The answers come from enumeration. `bn.bif` holds pgmio's note, which is a promise too.
"""

import hashlib
import json
import math
from pathlib import Path

import pytest

import pgmio
from tests.support.places import ROOT

V1 = Path(__file__).with_name("v1")
FILES = ["bn.json", "bn.xml", "bn.bif", "nb.json", "nb.xml", "pdg.json", "pdg.xml"]
SCHEMAS = {"model.schema.json": "f263523a087f1e77", "model.xsd": "65d536cd4fc9e8ad"}


def read(name):
    return json.loads((V1 / name).read_text("utf-8"))


@pytest.mark.filterwarnings("error::pgmio.PgmioWarning")
@pytest.mark.parametrize("name", FILES)
def test_it_opens_whole(name):
    found, saved = pgmio.load(V1 / name).to_dict(), read(f"{Path(name).stem}.json")
    assert found | {"$schema": None} == saved | {"$schema": None}


@pytest.mark.filterwarnings("ignore:.*fitted to predict")
@pytest.mark.parametrize("name", FILES)
def test_it_gives_its_answers(name):
    engine = pgmio.Engine(pgmio.load(V1 / name))
    for answer in read("answers.json")[Path(name).stem]:
        found = engine.posterior(answer["target"], answer["evidence"])
        assert found.p == pytest.approx(answer["p"], abs=1e-12)
        assert math.exp(found.log_evidence) == pytest.approx(answer["p_evidence"], abs=1e-12)


@pytest.mark.parametrize("name", SCHEMAS)
def test_a_released_schema_is_frozen(name):
    text = (ROOT / "schemas/v1" / name).read_text("utf-8")
    assert hashlib.sha256(text.encode()).hexdigest()[:16] == SCHEMAS[name]
