"""What every analysis does in the same way."""

import numpy as np
import pytest

import hardship
from hardship.synthetic.network import town
from hardship.synthetic.takeup import simulate

ITEMS = ["Debt relief", "Financial support", "General social care", "Shared transport"]
ROWS = {
    "measure": lambda frame: hardship.measure_poverty(frame, id="hh").rows,
    "classes": lambda frame: hardship.rank_classes(frame, id="hh", draws=50).rows,
    "dynamics": lambda frame: hardship.fit_dynamics(frame, id="hh", starts=1).rows,
    "network": lambda frame: hardship.fit_network(frame, id="hh").model.score(frame).rows,
    "risk": lambda frame: hardship.fit_risk(frame, id="hh", target=ITEMS[1], folds=2).rows,
}


@pytest.mark.parametrize("name", ROWS)
def test_rows_join_onto_a_pandas_frame_with_numeric_ids(name):
    frame = town(400, np.random.default_rng(0)).select(ITEMS).to_pandas().assign(hh=range(400, 0, -1))
    assert len(frame.merge(ROWS[name](frame).to_pandas(), on="hh")) == 400


def test_takeup_rows_join_too():
    nodes, edges, _ = (table.to_pandas() for table in simulate(4, 40, np.random.default_rng(0)))
    assert nodes["household"].dtype.kind == "i"
    columns = {"id": "household", "target": "joined", "group": "village", "leader": "leader"}
    rows = hardship.fit_takeup(nodes, edges, **columns, skip="all", folds=2, repeats=1).rows
    assert len(nodes.merge(rows.to_pandas(), on=["village", "household"])) == len(nodes)
