import io
from xml.etree import ElementTree

import matplotlib.pyplot as plt
import pytest

from bayesgrass.plots import style

NAMES = ["<b>", "$x$", r"$\nosuch{$", r"a\$b", "温度", "حرارة", "तापमान", "_hidden", "a & b"]


def bars(names):
    (ax,) = style.panels(None)
    ax.set_yticks(range(len(names)), [style.literal(name) for name in names])
    return style.finish(ax)


def test_any_name_is_drawn_without_a_warning():
    figure = bars([*NAMES, "\x00\n\U0010fffd", "\U00013000"])
    figure.savefig(io.BytesIO(), format="png")
    plt.close(figure)


def test_a_letter_without_a_font_is_spelt_out():
    assert style.literal("a\x00\U0010fffd") == "a[U+0000][U+10FFFD]"
    assert style.literal("αβγ Жук") == "αβγ Жук"


def test_a_long_name_keeps_both_ends():
    assert style.literal("start" + "-" * 100 + "end", 11) == "start…--end"


def test_svg_holds_the_names_as_text_and_opens_no_window():
    before = plt.get_fignums()
    root = ElementTree.fromstring(style.to_svg(lambda: bars(NAMES), "salt"))
    assert set(NAMES) <= {node.text for node in root.findall(".//{*}text")}
    assert plt.get_fignums() == before


def test_the_wrong_number_of_axes_is_refused():
    figure, ax = plt.subplots()
    assert style.panels(ax) == [ax]
    with pytest.raises(ValueError, match="2 panel"):
        style.panels(ax, 2)
    plt.close(figure)
