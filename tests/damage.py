"""Damage for the fuzz tests of saved models."""

NUMBERS = [-1, 0, 2, 0.5, 1e8, 10**30, 1e308, 1e-320, float("nan")]
TEXTS = ["", "x", "x1", "*", "NaN", "year", "2022", "1e999999999"]
ODD = [None, True, False, *NUMBERS, *TEXTS, [], [0], [0, 0], ["x"], [[]], {}, {"x": 1}]


def damage(model, random, part=None):
    """Replace one value, at any depth of a model's JSON or of one `part` of it, by an odd one."""
    holder, key = model, part or random.choice(list(model))
    while isinstance(holder[key], dict | list) and holder[key] and random.randrange(8):
        holder = holder[key]
        key = random.choice(list(holder) if isinstance(holder, dict) else range(len(holder)))
    holder[key] = random.choice(ODD)
    return model
