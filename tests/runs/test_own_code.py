import pytest
from builders import QUIET, TINY

import earmark
from earmark.parts import Part
from earmark.runs.own_code import edited_parts, record_code

CELL = """
from torch import nn
POWER = 2

def error(logits, targets):
    return (logits.sigmoid() - targets).abs() ** POWER

def unrelated():
    return 1

class Base(nn.Module):
    def forward(self, logits, targets, weights):
        return (error(logits, targets) * weights).mean() * self.scale

class Loss(Base):
    def __init__(self, scale=1.0):
        super().__init__()
        self.scale = scale
"""


def loss_of(cell):
    names = {"__name__": "__main__"}
    exec(cell, names)
    return names["Loss"]


@pytest.mark.parametrize(
    ("old", "new", "counts"),
    [
        ("POWER = 2", "POWER = 3", True),
        ("sigmoid", "tanh", True),
        (".mean() *", ".mean() /", True),
        ("scale=1.0", "scale=2.0", True),
        ("return 1", "return 2", False),
        ("class Loss(Base):", "# Now with a comment.\n\nclass Loss(Base):\n    'And a docstring.'", False),
    ],
)
def test_an_edit_counts_if_the_part_runs_it(tmp_path, old, new, counts):
    record_code(tmp_path, [Part.named(loss_of(CELL))])
    assert edited_parts(tmp_path, [Part.named(loss_of(CELL.replace(old, new)))]) == ["__main__.Loss"] * counts


def test_a_finished_run_is_not_returned_for_edited_code(tmp_path):
    def train(cell):
        return earmark.train(out=tmp_path, overrides=[*TINY, *QUIET, "logger=csv"], loss=loss_of(cell))

    assert train(CELL).metrics == train(CELL).metrics
    with pytest.raises(earmark.InputError, match=r"The code of __main__\.Loss has changed"):
        train(CELL.replace("sigmoid", "tanh"))
