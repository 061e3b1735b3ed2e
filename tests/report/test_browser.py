"""The pages in Chromium, checked against the files of their runs. Any console message or request fails a test."""

import itertools
import json
import shutil
import subprocess

import pandas as pd
import pytest

import nodelight as nl
from nodelight.report.words import percent
from tests.helpers import fit, metrics, predictions
from tests.report.browsers import launched_chromium
from tests.report.graphs import ODD_NAMES, TEAMS, team_tables

playwright = pytest.importorskip("playwright.sync_api")
expect = playwright.expect
PAGES = ["clusters", "tree", "labels", "mistakes", "numbers", "links", "embedding"]

# The elements that stick out of the page, or whose own content is cut off.
CUT_OFF = """() => [
    ...document.querySelectorAll("header *, main *:not(svg *, .unseen, select, option, #labels *)")
  ].filter(
    (each) => each.checkVisibility() && (each.getBoundingClientRect().right > document.documentElement.clientWidth + 1
      || (getComputedStyle(each).overflowX !== "visible" && each.scrollWidth > each.clientWidth + 1))
  ).map((each) => each.outerHTML.slice(0, 80))"""


@pytest.fixture(scope="module")
def browser():
    # Playwright keeps an event loop running, which other tests must not inherit.
    with launched_chromium() as started:
        yield started


@pytest.fixture
def visit(browser, runs):
    pages, problems = [], []

    def open_page(name, width=1280, link="", **options):
        address = (runs(name) / "report.html").as_uri()
        page = browser.new_page(viewport={"width": width, "height": 900}, reduced_motion="reduce", **options)
        pages.append(page)
        page.on("console", problems.append)
        page.on("pageerror", problems.append)
        page.on("request", lambda request: request.url.startswith(address) or problems.append(request.url))
        page.goto(address + link)
        if options.get("java_script_enabled", True):
            page.locator("#labels .label").first.wait_for()
        return page

    yield open_page
    for page in pages:
        page.close()
    assert not problems


def rows(page, table):
    cells = "(rows) => rows.map((row) => [...row.cells].map((cell) => cell.textContent.trim().replace(/\\s+/g, ' ')))"
    return page.locator(f"#{table} tbody tr").evaluate_all(cells)


def find(page, text):
    page.fill("#search", text)
    page.keyboard.press("Enter")
    terms = page.locator("#card dt").all_text_contents()
    return dict(zip(terms, page.locator("#card dd").all_text_contents()))


@pytest.mark.slow
def test_a_card_lists_the_neighbours_that_get_most_attention(browser):
    result = fit(nl.GAT(), nl.Planted(60, 3), max_epochs=3, out="run", report=True)
    page = browser.new_page()
    page.goto((result.folder / "report.html").absolute().as_uri())
    page.locator("#labels .label").first.wait_for()
    find(page, "17")
    own = result.attention().astype({"source": str, "target": str}).query("layer == 2 and target == '17' != source")
    assert page.locator("#attended bdi").all_text_contents() == own.nlargest(3, "attention")["source"].tolist()
    page.close()


def listed(page, name):
    while page.locator(f"#{name} + button:visible").count():
        page.click(f"#{name} + button")
    return page.locator(f"#{name} bdi").all_text_contents()


def named(table):
    return (table["name"] + " " + table["id"]).tolist()


def test_clusters_match_their_files(visit, runs):
    page, table = visit("clusters"), pd.read_csv(runs("clusters") / "clusters.csv")
    nodes = predictions(runs("clusters"))
    assert page.inner_text("h1") == "4 clusters among 120 nodes" and "Yes" in page.inner_text("#trust")
    for shown, row in zip(rows(page, "clusters"), table.itertuples(), strict=True):
        assert shown[0].startswith(f"{row.cluster} {row.title}")
        ends = team_tables()[0].isin(nodes["id"][nodes["cluster"] == row.cluster].tolist())
        assert (shown[1], shown[4]) == (str(row.size), percent(ends.all(axis=1).sum() / ends.any(axis=1).sum()))
    scores = metrics(runs("clusters"))
    assert rows(page, "comparison")[0][1:3] == [f"{scores[key]:.2f}" for key in ("cluster/ami", "graph/modularity")]
    assert sorted(page.locator("#labels b").all_text_contents()) == ["0", "1", "2", "3"]
    assert "1 node arrived" in page.inner_text("#found")
    assert [row[0] for row in rows(page, "arrived")] == [f"{ODD_NAMES[3]} n3"]


@pytest.mark.slow
def test_any_node_is_found_by_its_name_or_id_and_its_card_is_true(visit, runs):
    page, (edges, nodes) = visit("clusters"), team_tables()
    table, names = predictions(runs("clusters")), nodes.set_index("id")["name"]
    for index, text in [*enumerate(ODD_NAMES), (5, "sao PAULO"), (11, "n11")]:
        card, row = find(page, text), table.iloc[index]
        assert page.text_content("#card h3") == row["name"] and card["<i>city</i>"] == nodes["<i>city</i>"][index]
        assert card["Cluster"].startswith(f"{row['cluster']} ")
        assert card["Confidence"] == percent(round(float(row["confidence"]), 4))
    others = pd.concat([edges["target"][edges["source"] == "n11"], edges["source"][edges["target"] == "n11"]])
    assert sorted(listed(page, "neighbours")) == sorted(names[others])
    page.fill("#search", "kyiv")
    assert f"{(nodes['<i>city</i>'] == 'Kyiv').sum()} nodes match" in page.inner_text("#results")
    page.fill("#search", "secret7")
    assert page.inner_text("#results") == "No node matches."


def test_the_map_the_search_and_the_tables_select_together(visit, runs):
    page, table = visit("clusters"), predictions(runs("clusters"))
    page.click("#clusters th a[href='#group-cluster-2']")
    assert sorted(listed(page, "members")) == sorted(table["name"][table["cluster"] == 2])
    expect(page.locator("#map")).to_be_in_viewport()
    find(page, "n50")
    chosen = page.locator("#labels .chosen")
    expect(chosen).to_have_text("Person 50")
    expect(page.locator("#clusters th a[aria-current] b")).to_have_text(str(table["cluster"][50]))
    page.go_back()
    expect(page.locator("#card h3 b")).to_have_text("2")
    page.click("#card .close")
    expect(page.locator("#labels b")).to_have_count(4)
    box = page.locator("#labels .label", has=page.locator("b:text-is('1')")).bounding_box()
    page.mouse.click(box["x"] + box["width"] / 2, box["y"] + box["height"] / 2)
    expect(page.locator("#clusters th a[aria-current] b")).to_have_text("1")


def test_it_works_by_keyboard(visit):
    page = visit("clusters")
    page.keyboard.press("/")
    page.keyboard.type("person 2")
    second = page.locator("#results bdi").nth(1).text_content()
    for key in ("ArrowDown", "Enter"):
        page.keyboard.press(key)
    expect(page.locator("#status")).to_have_text(f"Selected {second}")
    for key in ("Tab", "Escape"):
        page.keyboard.press(key)
    expect(page.locator("#key li")).to_have_count(4)
    for key in ("+", "ArrowLeft", "Enter"):
        page.keyboard.press(key)
    expect(page.locator("#answer")).to_be_visible()


def test_a_hierarchy_opens_to_sizes_and_members_and_no_probe_leads(visit, runs):
    page, table = visit("tree"), predictions(runs("tree"))
    assert f"LSEnet scores {metrics(runs('tree'))['cluster/ami']:.2f}" in page.inner_text("header")
    assert "accuracy" not in page.inner_text("header")
    top = page.locator("#tree > ul > li").filter(has=page.locator("ul:not(.inline)")).first
    top.locator("summary").first.press("Enter")
    parent, child = (int(top.locator("summary a").nth(n).get_attribute("href").split("-")[-1]) for n in (0, 1))
    inside = table[table["level_2"] == child]
    assert (inside["cluster"] == parent).all() and f"{len(inside)} node" in top.locator("summary").nth(1).inner_text()
    top.locator("summary a").nth(1).click()
    assert sorted(listed(page, "members")) == sorted(inside["name"])


def test_labels_to_check_are_unlabelled_and_the_wrong_one_is_listed(visit, runs):
    page, table = visit("labels"), predictions(runs("labels"))
    unknown = table[table["given"] == ""].sort_values("confidence", kind="stable")
    assert page.inner_text("h1") == "40 missing labels filled in"
    assert f"right for {percent(metrics(runs('labels'))['test/acc'])} of" in page.inner_text("#trust")
    assert [row[:2] for row in rows(page, "to-check")] == [list(row) for row in zip(named(unknown), unknown["label"])]
    assert [row[0] for row in rows(page, "suspects")] == named(pd.read_csv(runs("labels") / "suspects.csv"))
    assert rows(page, "suspects")[0][:3] == ["Person 8 n8", TEAMS[3], TEAMS[0]]


def test_mistakes_are_counted_and_stand_out(visit, runs):
    page, tested = visit("mistakes"), predictions(runs("mistakes")).query("split == 'test'")
    counts = pd.crosstab(tested["given"], tested["label"])
    assert [
        [int(cell.replace("·", "0")) for cell in row[1:]] for row in rows(page, "confusion")
    ] == counts.values.tolist()
    wrong = (tested["given"] != tested["label"]).sum()
    assert sum(map(int, page.locator("#confusion .wrong").all_text_contents())) == wrong > 0
    expect(page.locator("#confusion .wrong").first).to_have_css("font-weight", "700")
    page.click("text=See them on the map")
    assert sorted(listed(page, "members")) == sorted(tested["id"][tested["given"] != tested["label"]].astype(str))


def test_numbers_are_plotted_with_their_intervals(visit, runs):
    page, table = visit("numbers"), predictions(runs("numbers"))
    tested, scores = table.query("split == 'test'"), metrics(runs("numbers"))
    assert page.locator("#scatter circle").count() == page.locator("#scatter .interval").count() == len(tested)
    assert page.locator("#scatter circle.missed").count() == round((1 - scores["test/coverage"]) * len(tested))
    assert f"off by {scores['test/mae']:.3g}" in page.inner_text("#trust")
    assert rows(page, "suspects")[0][0] == "Person 8 n8"
    card, row = find(page, "n20"), table.iloc[20]
    shown = [float(card[title]) for title in ("Predicted", "90% range, from", "90% range, to")]
    assert shown == pytest.approx(row[["value", "low", "high"]].tolist(), rel=0.005)


def test_links_come_with_their_reasons(visit, runs):
    page, table = visit("links"), pd.read_csv(runs("links") / "links.csv")
    expected = [
        [f"{row.source_name} and {row.target_name}", percent(row.score), row.reason] for row in table.itertuples()
    ]
    assert [row[1:] for row in rows(page, "links")] == expected[:100]
    assert percent(metrics(runs("links"))["link/precision_100"]) in page.inner_text("#trust")
    page.click("a[href='#pair-0']")
    expect(page.locator("#labels .chosen")).to_have_count(2)
    first = table.iloc[0]
    find(page, first["source"])
    assert listed(page, "suggested")[0] == first["target_name"]


def test_similar_nodes_are_those_of_the_similar_command(visit, runs):
    page = visit("embedding", link="#node-n20")
    assert listed(page, "alike") == nl.load(runs("embedding")).similar("n20", 6)["name"].tolist()


@pytest.mark.slow
def test_a_large_page_is_compressed_and_still_finds_its_last_node(visit, runs):
    page = visit("large")
    assert isinstance(json.loads(page.text_content("script[data-part=edges]")), str)
    assert find(page, "14999")["Predicted label"] == predictions(runs("large"))["label"].iloc[-1]
    assert (runs("large") / "report.html").stat().st_size < 15_000 * 120


@pytest.mark.slow
@pytest.mark.parametrize("name", PAGES)
def test_nothing_is_cut_off_on_a_phone_or_on_paper(visit, name):
    page = visit(name, width=390, link="#node-6" if name == "mistakes" else "#node-n6")
    assert page.evaluate(CUT_OFF) == [] and page.locator("#map").bounding_box()["width"] > 350
    page.set_viewport_size({"width": 688, "height": 1000})  # A4, less the margins.
    page.emulate_media(media="print")
    assert page.evaluate(CUT_OFF) == []
    assert page.locator("#still").is_visible() and page.locator("#still-key i").first.is_visible()
    assert page.locator("tr:visible").count() == page.locator("tr").count() and page.locator("#scores").is_visible()


@pytest.mark.slow
def test_a_pinch_zooms_the_map_but_a_swipe_or_a_scroll_moves_the_page(visit):
    page = visit("clusters", width=390, has_touch=True)
    screen, before = page.context.new_cdp_session(page), page.inner_html("#labels")

    def over_the_map():
        page.locator("#map").evaluate("(map) => map.scrollIntoView({ block: 'center' })")
        return page.evaluate("scrollY")

    def touch(*paths):
        for index, points in enumerate(zip(*paths)):
            fingers = [{"x": 195, "y": y, "id": finger} for finger, y in enumerate(points)]
            screen.send(
                "Input.dispatchTouchEvent", {"type": "touchMove" if index else "touchStart", "touchPoints": fingers}
            )
        screen.send("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})

    over_the_map()
    touch(range(430, 340, -10), range(470, 560, 10))
    expect(page.locator("#labels")).not_to_have_js_property("innerHTML", before)
    page.click("#zoom-all")
    page.mouse.move(195, 450)
    for gesture in (lambda: page.mouse.wheel(0, 120), lambda: touch(range(520, 400, -15))):
        start = over_the_map()
        gesture()
        expect(page.locator("html")).not_to_have_js_property("scrollTop", start)
        expect(page.locator("#labels")).to_have_js_property("innerHTML", before)


@pytest.mark.skipif(not shutil.which("pdftotext"), reason="needs Poppler")
def test_a_printed_table_repeats_its_headings(visit):
    visit("links").pdf(path="page.pdf", format="A4")
    sheets = subprocess.run(["pdftotext", "page.pdf", "-"], capture_output=True, text=True, check=True).stdout.split(
        "\f"
    )
    with_rows = [sheet for sheet in sheets[1:] if sheet.count("shared neighbour") > 5]
    assert len(with_rows) > 1 and all("Chance" in sheet for sheet in with_rows)


def test_with_scripts_off_there_is_a_map_and_all_the_text(visit):
    page = visit("clusters", java_script_enabled=False)
    assert sum(path.get_attribute("d").count("M") for path in page.locator("#still path").all()) == 120
    boxes = [label.bounding_box() for label in page.locator("#still .label").all()]
    assert len(boxes) == 4 and not any(map(overlap, itertools.combinations(boxes, 2)))
    assert "Scripts are off" in page.inner_text("#explore") and not page.locator("#search").is_visible()
    assert page.locator("#clusters tbody tr:visible").count() == 4


def overlap(boxes):
    sides = ("x", "width"), ("y", "height")
    return all(max(box[at] for box in boxes) < min(box[at] + box[size] for box in boxes) for at, size in sides)
