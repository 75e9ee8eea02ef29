"""Damage for the fuzz tests of saved models."""

ODD = [None, -1, 0, 2, 10**30, 1e308, 0.5, False, "", "x", "NaN", "year", "2022", [], [0], ["x"], [[]], {}]


def damage(model, random):
    """Replace one value, at any depth of a model's JSON, by an odd one."""
    holder, key = model, random.choice(list(model))
    while isinstance(holder[key], dict | list) and holder[key] and random.randrange(8):
        holder = holder[key]
        key = random.choice(list(holder) if isinstance(holder, dict) else range(len(holder)))
    holder[key] = random.choice(ODD)
    return model
