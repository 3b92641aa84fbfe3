import numpy as np
import pytest

import pertinent as pt

X = np.linspace(0.1, 0.6, 7)
POINTS = pt.Measurement(np.ones(7), 1.0, x=X).domain
LEAVES = {"x": X, "a": 1.3, "E": 0.7, "2": 2.0, "1.5e-1": 0.15}
BINARY = {"+": (1, np.add), "-": (1, np.subtract), "*": (2, np.multiply), "/": (2, np.divide)}


def drawn(rng, depth):
    """A formula with only the brackets that it needs, its precedence and its value."""
    kind = rng.integers(6) if depth else None
    if kind is None:
        text = rng.choice(list(LEAVES))
        return text, 5, LEAVES[text]

    def operand(least):
        text, level, value = drawn(rng, depth - 1)
        return text if level >= least else f"({text})", value

    if kind == 0:
        (text, value), name = operand(0), rng.choice(["sin", "cos", "tanh"])
        return f"{name}({text})", 5, getattr(np, name)(value)
    if kind == 1:
        text, value = operand(3)
        return f"-{text}", 3, -value
    if kind == 2:
        text, value = operand(5)
        return f"{text}{rng.choice(['^', '**'])}2", 4, value**2
    sign = rng.choice(list(BINARY))
    level, function = BINARY[sign]
    (left, one), (right, other) = operand(level), operand(level + 1)
    if sign == "/":
        right, other = f"(1 + ({right})^2)", 1 + other**2
    return (" " * rng.integers(2)).join([left, sign, right]), level, function(one, other)


@pytest.mark.parametrize("seed", range(100))
def test_a_formula_has_the_value_of_the_tree_that_it_was_printed_from(seed):
    text, _, value = drawn(np.random.default_rng(seed), 4)
    predictor = pt.Formula(f"a * x + {text}").bind(POINTS)
    theta = np.array([[LEAVES[name] for name in predictor.parameters]])
    np.testing.assert_allclose(predictor.predict(theta)[0], 1.3 * X + value, 1e-10, 1e-12)


@pytest.mark.parametrize("seed", range(200))
def test_a_damaged_formula_is_read_or_refused_in_one_line(seed):
    rng = np.random.default_rng(seed)
    characters = list(drawn(rng, 3)[0])
    for place in rng.integers(len(characters), size=2):
        characters[place] = ["", *"()[],;=.'\\\n\0_@<1e"][rng.integers(18)]
    try:
        assert all(
            name.isidentifier() for name in pt.Formula("".join(characters)).bind(POINTS).parameters
        )
    except pt.InputError as error:
        assert "\n" not in str(error)
