import dataclasses
import inspect
import re

import pytest

import fewlabel
from fewlabel.training.settings import Settings

FUNCTIONS = ["train", "train_many", "evaluate", "plan", "grid", "allocate", "reproduce", "report"]
CLASSES = ["TwoArms", "LinearTheory", "LinearMAML", "Model", "Plan"]


def test_train_shows_every_setting_with_its_default():
    shown = {name: parameter.default for name, parameter in inspect.signature(fewlabel.train).parameters.items()}
    assert shown.keys() - {"data", "seed", "misspelt"} == dataclasses.asdict(Settings()).keys()
    assert dataclasses.asdict(Settings()).items() <= shown.items()


@pytest.mark.parametrize("name", FUNCTIONS + CLASSES)
def test_every_parameter_is_documented_in_order(name):
    thing = getattr(fewlabel, name)
    members = [getattr(thing, member) for member in vars(thing) if not member.startswith("_")]
    for function in [thing, *filter(inspect.isroutine, members)]:
        section = (inspect.getdoc(function) or "").partition("Args:")[2]
        parameters = [parameter for parameter in inspect.signature(function).parameters if parameter != "self"]
        assert re.findall(r"^    \**(\w+): ", section, re.M) == parameters, function
