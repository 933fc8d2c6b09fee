"""Files as people save them read as the clean file does, or are refused with the cause."""

import contextlib
from itertools import product

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hushcount import Error
from hushcount.analysis.dataset import cells, read_candidates, sheet
from hushcount.errors import InputError
from tests.analysis.studies import GRID, RANGES, STRINGS, categories, dataset, written
from tests.support import NOW, integers

CLEAN = "name,latitude,longitude,population\nA,40.712,-74.006,1234\nB,41.5,-73.25,56\n"
SAVED = {
    "clean": CLEAN,
    "mark and CRLF": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "tabs": CLEAN.replace(",", "\t"),
    "spaces": CLEAN.replace(",", " , "),
    "empty rows": "\n" + CLEAN.replace("\n", "\n,,,\n \n"),
    "empty columns": CLEAN.replace("\n", ",,\n"),
    "title": "Towns; big, small,,,\nExported,2027-01-01\n\n" + CLEAN,
    "separator line": "sep=;\n" + CLEAN.replace(",", ";"),
    "comment and rule": CLEAN.replace("\nB", "\n# checked\n---,---,---,---\nB"),
    "header twice": CLEAN.replace("\nB", "\nname,latitude,longitude,population\nB"),
    "total": CLEAN + "Total,,,1290\n",
    "German": "Name;Lat;Lon;Population\nA;40,712;-74,006;1.234\nB;41,5;-73,25;56\n",
    "French": "Nom;LATITUDE;LONGITUDE;Population\nA;40,712;−74,006;1\u202f234\nB;41,5;-73,25;56\n",
    "Swiss": "lat;lng;users\n40.712;-74.006;1'234\n41.5;-73.25;56\n",
    "quoted commas": 'lat,lon,count\n"40,712","-74,006",1234\n"41,5","-73,25",56\n',
    "thousands": 'lat,lon,count\n40.712,-74.006,"1,234"\n41.5,-73.25,56\n',
    "long headings": "Count,gpsLat (deg),GPS Lon [°]\n1234,40.712° N,74.006 W\n56,41.5,(73.25)\n",
    "Windows": CLEAN.replace("A,", "Zürich,").encode("cp1252"),
    "Unicode text": CLEAN.replace(",", "\t").encode("utf-16"),
    "total first": CLEAN.replace("\nA", "\nTotal,82.212,-147.256,1290\nA"),
    "total beside the table": CLEAN.replace("\nA", "\n,,,1100,Grand total\nA"),
    "subtotal": CLEAN.replace("\nB", "\nSubtotal,,,1234\nB"),
    "hemispheres": "lat,N/S,lon,E/W,n\n40.712,N,74.006,W,1234\n41.5,n,73.25,West,56\n",
    "side in the heading": "Lat (°N),Lon (°W),n\n40.712,74.006,1234\n41.5,73.25,56\n",
    "photos": "GPSLatitude,GPSLongitude,GPSLongitudeRef,n\n40.712,74.006,W,1234\n41.5,73.25,W,56\n",
    "E7": "latitudeE7,longitudeE7,n\n407120000,-740060000,1234\n415000000,-732500000,56\n",
    "cell of two lines": CLEAN.replace("A,", '"A,\nthe first\n",'),
}


@pytest.mark.parametrize("text", SAVED.values(), ids=SAVED)
def test_a_saved_file_reads_as_the_clean_one(tmp_path, text):
    data = dataset(tmp_path, text)
    assert data.values == [(40.712, -74.006), (41.5, -73.25)]
    assert data.weights.tolist() == [1234, 56]
    assert data.times is None


@pytest.mark.parametrize(
    ("text", "domain", "options", "values", "weights"),
    [
        ("host,pageviews,visits\na,9,3\nb,8,1\n", STRINGS, {}, ["a", "b"], [3, 1]),
        (
            "host,pageviews,visits\na,9,3\nb,8,1\n",
            STRINGS,
            {"weight": "PAGEVIEWS"},
            ["a", "b"],
            [9, 8],
        ),
        ("host,visits\n#tag,3\ntotal,1\n", STRINGS, {"weight": "none"}, ["#tag", "total"], [1, 1]),
        ("Query,Active users\n,3,Total\nx,3\ny,1\n", STRINGS, {}, ["x", "y"], [3, 1]),
        ("browser,share\nx,75%\ne\u0301,25%\n", STRINGS, {}, ["x", "é"], [75, 25]),
        (
            "value\nParis, France\nRome, Italy\n",
            STRINGS,
            {},
            ["Paris, France", "Rome, Italy"],
            [1, 1],
        ),
        ("browser\nx\n", STRINGS, {"value": "browser"}, ["x"], [1]),
        ("browser\nx\n", STRINGS, {"header": False}, ["browser", "x"], [1, 1]),
        (
            "name,system\nAnn,IOS\nBo,android\n",
            categories("iOS", "Android"),
            {},
            ["iOS", "Android"],
            [1, 1],
        ),
        ("a\nA\n", categories("A", "a"), {}, ["a", "A"], [1, 1]),
        ("level\n3\n4.0\n1,000\n", integers(2000), {}, [3, 4, 1000], [1, 1, 1]),
        ("Our survey\nlevel\n3\n", integers(9), {}, [3], [1]),
        ("3\n4\n", integers(9), {}, [3, 4], [1, 1]),
        ("M,value\n3,1\n3,2\n", integers(9), {}, [3, 3], [1, 1]),
        ("speed\n1,5\n20\n3,25\n", RANGES, {}, [1.5, 20, 3.25], [1, 1, 1]),
        ("value;weight\n1.234;1\n", RANGES, {"decimal": ","}, [1234], [1]),
        ("value;weight\n1.234;0.5\n", RANGES, {}, [1.234], [0.5]),
        ("41,-74\n", GRID, {"latitude": "1", "longitude": "2"}, [(41, -74)], [1]),
        ("lat,lon\n41,-74\n41,\n", GRID, {"skip_empty": True}, [(41, -74)], [1]),
        ("id,time,lat,lon\n1,x,41,-74\n2,y,40,-74\n", GRID, {}, [(41, -74), (40, -74)], [1, 1]),
    ],
)
def test_columns_are_found_or_named(tmp_path, text, domain, options, values, weights):
    data = dataset(tmp_path, text, domain, **options)
    assert (data.values, data.weights.tolist()) == (values, weights)


def test_no_row_is_lost_in_silence_to_the_search_for_a_header(tmp_path):
    data = dataset(tmp_path, "a,b\nword,count\nsep=,5\n```py,3\n", STRINGS)
    assert data.values == ["sep=", "```py"]
    assert "above line 3: 1." in data.notes[-1]
    with pytest.raises(InputError, match=r"line 2: has 4 cells.* put quotes"):
        dataset(tmp_path, "lat,lon\n40,7,-74,0\n41,5,-73,2\n")


@pytest.mark.parametrize("gap", ["\n", ",,\n", "# Last year\n", "Last year\n", "\nLast year,\n"])
@pytest.mark.parametrize("second", ["host,users\nb,7", "Town,People\nOslo,7", "a,b,c\n1,2,3"])
@pytest.mark.parametrize("rows", [9, 300])
def test_a_second_table_is_refused_whatever_the_options(tmp_path, gap, second, rows):
    text = "host,users\n" + "".join(f"h{n},5\n" for n in range(rows)) + gap
    line = text.count("\n") + 1
    with pytest.raises(InputError, match=f"line {line}: starts a second table"):
        dataset(tmp_path, text + second, STRINGS, skip_bad=True, skip_empty=True)
    with pytest.raises(InputError, match="second table"):
        read_candidates(written(tmp_path, text + second))


def test_a_table_above_the_one_that_is_read_is_noted(tmp_path):
    data = dataset(tmp_path, "day,sold\n1,4\n\nrank,host,users\n1,a,5\n2,b,3\n", STRINGS)
    assert (data.values, data.notes[-1]) == (["a", "b"], "Rows left out above line 5: 2.")


def test_an_analytics_export_of_events_is_replayed(tmp_path):
    rows = [f"20270115,{(NOW + 60 * n) * 10**6},{n % 2}.77,w{n}" for n in range(3)]
    text = "\n".join(["event_date,event_timestamp,user_pseudo_id,m", *rows])
    data = dataset(tmp_path, text, STRINGS)
    assert (data.values, data.times.tolist()) == (["w0", "w2", "w1"], [NOW, NOW + 120, NOW + 60])


@pytest.mark.parametrize("top", ["March,Values\nquery,hits\n", "fruit,value\n"])
def test_counts_under_a_usual_heading_are_not_taken_for_the_strings(tmp_path, top):
    text = top + "fig,12\nplum,7\n"
    with pytest.raises(InputError, match=r"may be column .*--candidate-column"):
        read_candidates(written(tmp_path, text))
    with pytest.raises(InputError, match=r"may be column .*--value"):
        dataset(tmp_path, text, STRINGS)
    assert dataset(tmp_path, "value,n\n10115,3\n", STRINGS).values == ["10115"]


def test_the_notes_say_what_was_used_and_left_out(tmp_path):
    notes = dataset(tmp_path, CLEAN + "C,,1,1\nTotal,,,9999\n", skip_empty=True).notes
    assert notes == (
        "Columns: latitude from 'latitude', longitude from 'longitude', weight from 'population'.",
        "Rows left out as totals: 1, the first on line 5.",
        "Rows left out for an empty cell: 1, the first on line 4.",
    )


@pytest.mark.parametrize(
    ("text", "domain", "message"),
    [
        ("", GRID, "is empty"),
        ("lat,lon\n", GRID, "line 1: has a header but no rows"),
        (b"PK\x03\x04\x14\0\0\0\x08\0\xa7", GRID, "is not text; save it as CSV"),
        ("a,b\n1,2\n", GRID, "the columns are 'a', 'b'; choose with --latitude"),
        ("from_lat,to_lat,lon\n1,2,3\n", GRID, r"'from_lat' \(1\) or 'to_lat' \(2\).*--latitude"),
        ("lat,lon,users,count\n1,2,3,4\n", GRID, "line 1: the weight may be.*--weight"),
        ("lat,lon\n1,2\n\n120,2\n", GRID, r"line 4: '120' .* 90; pass --skip-bad .*1 of 2"),
        ("lat,lon\n121,2\n120,2\n", GRID, r"line 2: .* swapped\?$"),
        ("lat,lon\n4042.5,7400.1\n", GRID, "line 2: .* the unit must be degrees$"),
        ("lat,lon\n1,2\n1,nan\n", GRID, "line 3: 'nan' in column 'lon' is not a number"),
        ("lat,lon\n1,2\n1,1e999\n", GRID, "line 3: .* is not a number"),
        ("lat,lon\n1,2\n1\n", GRID, "line 3: column 'lon' is empty; .*--skip-empty"),
        ("lat,lon\n1,2\n1,5,2,5\n1,2\n1,2\n", GRID, "line 3: has 4 cells"),
        ("lat;lon\n1,5;2\n1.5;2\n", GRID, "line 3: .* another decimal mark"),
        ("lat,lon,n\n1,2,-1\n", GRID, "line 2: .* negative"),
        ("lat,lon,n\n1,2,0\n", GRID, "every weight is zero"),
        ('lat,lon,x\n1,2,a\n1,2,"b\n1,2,c\n', GRID, "line 3: a quote opens"),
        ('lat,lon,x\n1,2,a\n1,2,"b\n1,2,c\n1,2,"d\n', GRID, "line 3: a quote opens"),
        ("value;weight\n1.234;1\n", RANGES, "line 2: .* may be 1.234 or 1234; pass --decimal"),
        ("value\n1.5\n", integers(9), "line 2: .* whole number from 0 to 8"),
        ("value\nA\nC\x1b\n", categories("A"), r"line 3: 'C\\x1b' .* categories"),
        ("browser\nx\n", STRINGS, "line 1: 'browser' may be a heading or a value"),
        ("browser,2026\nx,1\ny,2\n", STRINGS, "--weight"),
        ("browser,sold\nx,1\ny,2\n", STRINGS, "'sold' may hold weights"),
        ("id,time,lat,lon,n\n1,2027-01-15,1,2,1\n1,2027-01-16,1,2,2\n", GRID, "line 3: .* differs"),
    ],
)
def test_a_refusal_names_the_line_the_cause_and_the_fix(tmp_path, text, domain, message):
    with pytest.raises(InputError, match=message):
        dataset(tmp_path, text, domain)


def history(folder, *times, **options):
    rows = "".join(f"7;{time};41;-74\n" for time in times)
    return dataset(folder, "User ID;Time;lat;lon\n" + rows, **options).times.tolist()


@pytest.mark.parametrize(
    "time",
    [
        "2027-01-15 08:00:00",
        "2027-01-15T08:00:00.000Z",
        "2027-01-15T13:30+05:30",
        "2027-01-15 03:00:00 -0500",
        "2027/1/15 8:00 UTC",
        "15.01.2027 08:00",
        "15/01/27 08:00",
        "1/15/2027 8:00:00 AM",
        "1/14/2027 11:00 pm -09:00",
        "15-Jan-2027 08:00",
        "20270115 08:00",
        "January 15th, 2027 at 8:00 a.m.",
        "Fri, 15 Jan 2027 08:00:00 GMT",
        "1800000000",
        "1800000000000",
        "1800000000000000",
        "1800000000000000000",
        "46402,333333",
    ],
)
def test_dates(tmp_path, time):
    assert history(tmp_path, time, time) == [NOW, NOW]


def test_dates_in_doubt_are_settled_by_other_rows_or_the_option(tmp_path):
    with pytest.raises(InputError, match=r"line 2: .* pass --dates day-first"):
        history(tmp_path, "02/01/2027", "03/01/2027")
    second = NOW - 13 * 86400 - 8 * 3600
    assert history(tmp_path, "02/01/2027", "15/01/2027 08:00") == [second, NOW]
    assert history(tmp_path, "01/02/2027", "01/02/2027", dates="month-first") == [second] * 2
    with pytest.raises(InputError, match=r"line 3: .* another order"):
        history(tmp_path, "15/01/2027", "01/15/2027")
    with pytest.raises(InputError, match=r"line 3: .* not a date"):
        history(tmp_path, "2027-02-28", "2027-02-30")
    assert history(tmp_path, "n/a", NOW, NOW, skip_bad=True) == [NOW, NOW]
    with pytest.raises(InputError, match="no clear unit"):
        history(tmp_path, 0, 60)
    assert history(tmp_path, 0, 60, dates="seconds") == [0, 60]


def test_histories_are_grouped_and_sorted(tmp_path):
    text = (
        "id,track_id,date,time,value\n1,a,2027-01-15,08:01,1\n"
        "2,b,2027-01-15,08:00,2\n3,a,2027-01-15,08:00,3\n"
    )
    data = dataset(tmp_path, text, integers(9))
    assert (data.values, data.starts.tolist()) == ([3, 1, 2], [0, 2, 3])
    assert data.times.tolist() == [NOW, NOW + 60, NOW]
    assert dataset(tmp_path, text, integers(9), id="none").times is None


@pytest.mark.parametrize(
    ("text", "column", "expected"),
    [
        ("a.org\nb.org\n\na.org\n", None, ["a.org", "b.org"]),
        (
            'a\nname\n"big" b\n#c\n-\nd, e\nf\n',
            None,
            ["a", "name", '"big" b', "#c", "-", "d, e", "f"],
        ),
        ('\ufeffOur list\r\n\r\nHostname\r\n"a,b"\r\nc\r\n', "hostname", ["a,b", "c"]),
        ("a\nb\nname\n", None, ["a", "b", "name"]),
        ("host\nhost\n", None, ["host"]),
        ("host,,\na,,\nb,,\n", None, ["a", "b"]),
        ("Top sites\nRank;Site;Visits\n1;a;1.000\n2;b;5\n", None, ["a", "b"]),
        ("host,url\na,b\n", "url", ["b"]),
        ("a,1\nb,2\n", "1", ["a", "b"]),
        ("Paris, France\nRome, Italy\n", "line", ["Paris, France", "Rome, Italy"]),
        ("é\ne\u0301\n", None, ["é"]),
    ],
)
def test_candidates(tmp_path, text, column, expected):
    assert read_candidates(written(tmp_path, text), column)[0] == expected


@pytest.mark.parametrize("text", ["Paris, France\nRome, Italy\n", "a,1\nb,2\n", "host,url\na,b\n"])
def test_ambiguous_candidates_name_the_option(tmp_path, text):
    with pytest.raises(InputError, match="--candidate-column"):
        read_candidates(written(tmp_path, text))


@pytest.mark.parametrize(("limit", "message"), [("MAX_ROWS", "over 1 rows"), ("MAX_BYTES", "MiB")])
def test_limits(tmp_path, monkeypatch, limit, message):
    monkeypatch.setattr(sheet if limit == "MAX_ROWS" else cells, limit, 1)
    with pytest.raises(InputError, match=message):
        dataset(tmp_path, CLEAN)


PIECES = ["lat", "lon", "value", "id", "time", "n", "Total", "1", "2.5", "2027-01-15", "8:00", "²"]


@settings(max_examples=200, derandomize=True, deadline=None)
@given(st.lists(st.sampled_from([*PIECES, *',,,;;\t"-# %', *"\n" * 4]), max_size=30))
def test_any_file_is_read_or_refused(tmp_path_factory, pieces):
    folder, text = tmp_path_factory.getbasetemp(), "".join(pieces)
    for domain, skip in product((GRID, STRINGS, integers(9)), (False, True)):
        with contextlib.suppress(Error):
            data = dataset(folder, text, domain, skip_bad=skip, skip_empty=skip, header=not skip)
            assert data.weights.sum() > 0
    with contextlib.suppress(Error):
        assert all(read_candidates(written(folder, text))[0])
