import base64
import csv
import io
import json
import re
from html.parser import HTMLParser

import numpy as np
import pytest
from PIL import Image

from hushcount.analysis.render import heat, html, picture, records, text, view
from tests.analysis.studies import GRID, STRINGS, categories, estimate_of
from tests.support import integers

AWKWARD = ["<script>alert(1)</script>", '"><img src=x>', "\x1b[2J\u202e\x9b", "$\\frac{$", "=1+1"]
PACIFIC = {
    "kind": "grid",
    "south": -20,
    "west": 178,
    "north": -17,
    "east": -178,
    "cell_metres": 9e4,
}
CONTROL = re.compile("[\x00-\x09\x0b-\x1f\x7f-\x9f\u202e]")


@pytest.fixture(scope="module")
def awkward():
    return estimate_of(categories(*AWKWARD, "unused"), dict.fromkeys(AWKWARD, 60), "grr")


@pytest.fixture(scope="module")
def mapped():
    return estimate_of(GRID, {(40.1, -74.9): 300, (41.9, -73.1): 100}, z=5)


class Page(HTMLParser):
    def __init__(self, source):
        super().__init__()
        self.tags, self.links, self.text = set(), [], ""
        self.feed(source)

    def handle_starttag(self, tag, attrs):
        self.tags.add(tag)
        self.links += [value for name, value in attrs if name in ("href", "src")]

    def handle_data(self, data):
        self.text += data


def colour(code):
    return tuple(bytes.fromhex(code[1:]))


def first_map(estimate):
    link = Page(html.section(estimate)).links[0]
    return Image.open(io.BytesIO(base64.b64decode(link.split(",")[1]))).convert("RGB")


def test_text_stays_text_on_a_page(awkward):
    source = html.page(AWKWARD[0], [html.section(awkward), html.notice(AWKWARD[1], AWKWARD)])
    page = Page(source)
    assert not page.tags & {"script", "img"}
    assert all(view.printable(value) in page.text for value in AWKWARD)
    assert page.links == ["data:,"]
    assert not CONTROL.search(source)


def test_no_control_character_reaches_a_terminal(awkward):
    table = text.estimate_table(awkward)
    assert "\\x1b[2J\\u202e\\x9b" in table
    assert not CONTROL.search(table + text.paragraph(AWKWARD[2]))
    assert re.search(r"unused .* suppressed", table)


def test_columns_line_up_under_wide_characters():
    assert text.table(["a", "b"], [["日本", "1"], ["e\u0301", "2"]]).splitlines() == [
        "  a     b",
        "  日本  1",
        "  e\u0301     2",
    ]


def test_a_map_has_north_at_the_top_and_suppressed_cells_in_grey(mapped):
    image = first_map(mapped)
    assert image.size == (4, 5)
    assert image.getpixel((0, 4)) == colour(heat.RAMP[-1])
    pixels = [image.getpixel((x, y)) for y in range(5) for x in range(4)]
    assert [at for at, pixel in enumerate(pixels) if pixel != colour(heat.SUPPRESSED)] == [3, 16]


def test_a_million_cells_give_a_small_page_that_keeps_a_lone_cell():
    estimate = estimate_of(GRID | {"cell_metres": 190}, {(41.0, -74.0): 400}, z=8)
    assert estimate.count.size > 10**6
    assert len(html.section(estimate)) < 20_000
    image = first_map(estimate)
    assert sorted(count for count, _ in image.getcolors()) == [1, image.width * image.height - 1]


@pytest.mark.parametrize("domain", [GRID, integers(1), integers(1000)])
def test_no_reports_render_everywhere(domain):
    estimate = estimate_of(domain, {})
    assert "can be told from zero" in html.section(estimate)
    assert "0 reports" in text.estimate_table(estimate)
    picture.write_png(file := io.BytesIO(), [estimate])
    assert Image.open(file).format == "PNG"


def test_a_bar_chart_keeps_labels_as_text_and_greys_the_suppressed(awkward):
    picture.write_png(file := io.BytesIO(), [awkward])  # As TeX, "$\frac{$" would raise.
    assert colour(heat.PUBLISHED) in {
        c for _, c in Image.open(file).convert("RGB").getcolors(10**6)
    }
    [axes] = picture.figure([awkward]).axes
    assert {label.get_text() for label in axes.get_yticklabels()} >= set(
        map(view.printable, AWKWARD)
    )
    published, suppressed = axes.containers
    assert (len(published), len(suppressed)) == (5, 1)
    assert suppressed[0].get_width() == awkward.count[-1]


def test_a_heat_map_masks_the_suppressed(mapped):
    truth = np.arange(20.0)
    true, published, denoised = (
        a.images[0].get_array() for a in picture.figure([mapped], truth).axes[:3]
    )
    assert true.ravel().tolist() == truth.tolist()
    assert (~published.mask).ravel().tolist() == mapped.published.tolist()
    assert denoised.min() >= 0


@pytest.mark.parametrize(
    "name",
    [
        "=1+1",
        "+A1",
        "-2+3",
        "@SUM(A1)",
        " =1",
        "\t=1",
        "\r=1",
        "a;=1",
        'a;"=1"',
        "a,=1",
        "a\n=1",
        "\uff1d1",
    ],
)
@pytest.mark.parametrize("separator", ",;")
def test_text_never_becomes_a_formula(name, separator):
    line = f"1,{records.text_cell(name)},2"
    [cells] = csv.reader(io.StringIO(line), delimiter=separator)
    assert not any(cell.strip().startswith(tuple("=+-@\uff1d")) for cell in cells)


def test_csv_holds_the_estimate_and_signed_numbers_stay_numbers():
    names = ["-5", 'a "b", c', *map(str, range(20))]
    estimate = estimate_of(STRINGS, {"-5": 200, names[1]: 50}, candidates=names)
    records.write_csv(file := io.StringIO(), [estimate], denoised=True)
    *rows, overflow = csv.DictReader(io.StringIO(file.getvalue()))
    assert [row["value"] for row in rows] == names
    for column in ("count", "standard_error", "low", "high", "denoised"):
        assert [float(r[column]) for r in rows] == pytest.approx(
            getattr(estimate, column), abs=0.006
        )
    assert estimate.count.min() < 0
    assert [row["published"] == "true" for row in rows] == estimate.published.tolist()
    assert (rows[0]["rank_best"], rows[0]["rank_worst"]) == ("1", "1")
    assert (overflow["kind"], float(overflow["count"])) == ("overflow", round(estimate.overflow, 2))


def test_geojson_is_cut_at_the_antimeridian():
    estimate = estimate_of(PACIFIC, {(-18.5, 179.99): 100})
    records.write_geojson(file := io.StringIO(), [estimate])
    collection, grid, area, cut = json.loads(file.getvalue()), estimate.metric.domain, 0, 0
    for feature in collection["features"]:
        geometry = feature["geometry"]
        several = geometry["type"] == "MultiPolygon"
        cut += several
        for [ring] in geometry["coordinates"] if several else [geometry["coordinates"]]:
            (west, south), _, (east, north), _, end = ring
            assert ring[1:4:2] == [[east, south], [west, north]]
            assert end == ring[0]
            assert -180 <= west < east <= 180
            assert (
                grid.index(((south + north) / 2, (west + east) / 2))
                == feature["properties"]["cell"]
            )
            area += (east - west) * (north - south)
    assert (area, cut) == (pytest.approx(12), grid.rows)
    assert collection["periods"][0]["outside"]["count"] == round(estimate.outside, 2)


def test_a_digest_stays_small(mapped):
    digest = view.Digest()
    assert sum(1 for _ in digest.watch([mapped] * 500)) == len(digest.lines) == 500
    assert html.report(digest).count("<section>") == 7
    assert len(text.periods(digest).splitlines()) < 80
