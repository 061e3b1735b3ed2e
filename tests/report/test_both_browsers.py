"""What a reader could be misled by, or fail to reach, checked in Chromium and in Firefox."""

import numpy as np
import pandas as pd
import pytest

import nodelight as nl
from nodelight.report.words import percent
from tests.helpers import metrics, predictions
from tests.report import browsers
from tests.report.graphs import ODD_IDS, ODD_NAMES, towns

pytestmark = pytest.mark.slow

CARD_IN_VIEW = """() => {
  const { top, bottom } = document.querySelector("#card h3").getBoundingClientRect();
  return top >= 0 && bottom + 100 <= innerHeight;
}"""
# The words of an ordinary length that are split over two lines.
BROKEN_WORDS = """() => {
  const walker = document.createTreeWalker(document.querySelector("main"), NodeFilter.SHOW_TEXT), broken = [];
  while (walker.nextNode()) {
    for (const { 0: word, index } of walker.currentNode.data.matchAll(/\\b[A-Za-z]{2,16}\\b/g)) {
      const range = new Range();
      range.setStart(walker.currentNode, index);
      range.setEnd(walker.currentNode, index + word.length);
      if (new Set([...range.getClientRects()].filter((box) => box.width).map((box) => box.top)).size > 1)
        broken.push(word);
    }
  }
  return broken;
}"""
WIDTHS = "(cells) => [...document.querySelectorAll(cells)].map((cell) => cell.getBoundingClientRect().width)"
COLOURS = """(links) => Object.fromEntries([...document.querySelectorAll(links)].map(
  (link) => [link.querySelector("b").textContent, link.querySelector("i").style.background]))"""


@pytest.fixture(scope="module", params=["chromium", "firefox"])
def browser(request, tmp_path_factory):
    with getattr(browsers, request.param)(tmp_path_factory.mktemp("browser")) as started:
        yield started


def tones(page):
    return page.run("() => ['trust', 'alternatives'].map((id) => document.getElementById(id).className)")


@pytest.mark.parametrize("name", ["clusters", "labels", "numbers", "links", "embedding"])
def test_every_task_draws_its_map_and_finds_a_node(browser, runs, name):
    page = browser.open(runs(name))
    page.search("n1", choose=True)
    assert page.text("#card h3") == ODD_NAMES[1]
    page.wait("() => !!document.querySelector('#labels .chosen')")


def test_a_rare_class_leads_the_page_and_its_likeliest_nodes_are_listed(browser, runs):
    page, table = browser.open(runs("frauds")), predictions(runs("frauds"))
    tested, unknown = table[table["split"] == "test"], table[table["given"] == ""]
    flagged, real = tested["label"] == "fraud", tested["given"] == "fraud"
    found, trust = (flagged & real).sum(), page.text("#trust")
    assert page.text("h1").startswith(f"{(unknown['label'] == 'fraud').sum()} of {len(unknown)} unlabelled nodes")
    assert f"Of the {flagged.sum()} that it flagged as “fraud”, {found} were real" in trust
    assert f"found {found} of the {real.sum()} real ones" in trust and f"{len(tested)} nodes" in trust
    assert "right for" not in page.text("header") and tones(page)[0] == "good"
    chances = unknown.set_index(unknown["id"].astype(str))["p_fraud"].astype(float)
    assert chances[page.texts("#likeliest tbody th")].tolist() == chances.nlargest(100).tolist()


def test_a_few_giants_do_not_make_the_estimates_close(browser, runs):
    page, tested = browser.open(runs("giants")), predictions(runs("giants")).query("split == 'test'")
    ratios = tested["value"].astype(float) / tested["given"].astype(float)
    assert metrics(runs("giants"))["test/r2"] > 0.9 and "most estimates are far off" in page.text("#trust .lead")
    assert f"{percent(1 - ratios.between(0.5, 2).mean())} were off by a factor of two" in page.text("#trust")


def test_every_card_has_its_own_links_and_the_verdict_rests_on_hidden_ones(browser, runs):
    page, lists = browser.open(runs("shoppers")), nl.load(runs("shoppers")).links(each=5)
    assert "87 real links were hidden from a second fit" in page.text("#trust")
    assert "item-to-item" in page.text("#comparison").lower()
    on_cards = page.run(
        """(ids) => ids.map((id) => {
          history.replaceState(null, "", `#node-${encodeURIComponent(id)}`);
          dispatchEvent(new PopStateEvent("popstate"));
          return [...document.querySelectorAll("#suggested bdi")].map((name) => name.textContent);
        })""",
        [*(f"user:u{number}" for number in range(0, 150, 10)), "item:p0"],
    )
    expected = [["item:" + item for item in lists["target"][lists["source"] == f"u{n}"]] for n in range(0, 150, 10)]
    assert on_cards[:-1] == expected and [name[:5] for name in on_cards[-1]] == ["user:"] * 5


def test_an_embedding_of_noise_is_called_noise(browser, runs):
    page = browser.open(runs("noise"))
    assert page.text("h1") == "No structure found among 300 nodes" and tones(page) == ["poor", "plain"]


def test_beating_the_alternatives_is_not_praised_beside_a_no(browser, runs):
    page = browser.open(runs("weak"))
    own, *others = (int(text.rstrip("%")) for text in page.texts("#comparison td:nth-of-type(1) .value"))
    assert own > max(others) + 5 and tones(page) == ["poor", "plain"]
    assert page.text("#alternatives .lead") == "The simple alternatives do no better."


def test_changes_keep_the_earlier_titles_and_colours_and_tell_moves_from_merges(browser, runs):
    page = browser.open(runs("weeks").parent / "earlier")
    colours = page.run(COLOURS, "#clusters th a")
    old = {
        row.title: f"{row.cluster} {row.title}"
        for row in pd.read_csv(runs("weeks").parent / "earlier/clusters.csv").itertuples()
    }
    page.open(runs("weeks"))
    assert sorted(page.texts("#cluster-changes td[data-title=Was] a")) == sorted([old["Bakers"], old["Weavers"]])
    assert page.texts("#moved tbody :is(th, td)") == ["w45", old["Smiths"], old["Potters"]]
    assert (page.texts("#arrived tbody th"), page.texts("#left tbody th")) == (["w100"], ["w99"])
    now, then = page.run(COLOURS, "#clusters th a"), page.run(COLOURS, "#changes a[href*=earlier]")
    assert len(now) == len(then) == 4 and now.items() | then.items() <= colours.items()
    page.click("a[href='#colour-change']")
    assert page.texts("#key li") == ["Moved alone1", "Arrived1", "Moved with its group20", "Stayed78"]
    page.click("#key a")
    assert page.listed("members") == ["w45"]


def test_a_link_goes_by_id_and_scrolls_to_the_card(browser, runs):
    page = browser.open(runs("towns"), link="#node-7")
    assert page.text("#card h3") == "Łódź" and page.run(CARD_IN_VIEW)
    for name, key in zip(["Tromsø", "Gießen"], ODD_IDS[1:]):
        page.search(name, choose=True)
        page.open(runs("towns"), 390, page.run("() => location.hash"))
        assert page.texts("#card :is(h3, .id)") == [name, f"id {key}"] and page.run(CARD_IN_VIEW)
    page.run("() => { location.hash = '#node-12' }")
    page.wait("() => document.querySelector('#card h3').textContent.includes('no node with that id')")


@pytest.mark.parametrize("name", ["towns", "weeks", "mistakes", "tree"])
def test_on_a_phone_words_are_whole_and_cells_have_the_width(browser, runs, name):
    page = browser.open(runs(name), 390)
    assert page.run(BROKEN_WORDS) == [] and page.run("() => document.documentElement.scrollWidth") <= 390
    cells = "#wrong tr:first-child > td" if name == "mistakes" else ":is(#clusters, #changes) tbody :is(th, td.wide)"
    assert min(page.run(WIDTHS, cells)) > 320


def test_on_a_phone_a_tap_far_down_a_list_brings_the_card_into_view(browser, runs):
    page = browser.open(runs("towns"), 390, "#group-cluster-0")
    last = page.listed("members")[-1]
    page.click("#members li:last-child a")
    assert page.text("#card h3") == last and page.run(CARD_IN_VIEW)


def test_search_ignores_all_accents_and_reaches_every_match(browser, runs):
    page = browser.open(runs("towns"))
    for text, name in [("Lodz", "Łódź"), ("tromso", "Tromsø"), ("giessen", "Gießen")]:
        page.search(text)
        assert page.text("#results bdi") == name
    page.search("umberland")
    assert page.text("#results .note") == "296 nodes match."
    page.wait(
        """() => {
          document.getElementById("results").scrollTop = 1e9;
          return document.querySelectorAll("#results [id^=option-node]").length === 296;
        }"""
    )
    last = page.text("#results li:nth-child(290) bdi")
    page.click("#results li:nth-child(290)")
    assert page.text("#card h3") == last


def test_lists_are_true_and_say_where_they_are_cut(browser, runs):
    page, edges = browser.open(runs("towns")), towns()[0]
    degrees = pd.concat([edges, edges.set_axis(["target", "source"], axis=1)]).groupby("source")["target"].nunique()
    assert page.text("#hubs bdi") == degrees.idxmax() == "1007"
    assert page.texts("#hubs li > span") == [str(degree) for degree in degrees.nlargest(8)]
    page, unknown = browser.open(runs("frauds")), (predictions(runs("frauds"))["given"] == "").sum()
    for table, shown in [("likeliest", 100), ("to-check", 50)]:
        assert page.text(f"#{table} ~ .cut").startswith(f"These are the first {shown} of {unknown}.")


def test_a_count_of_mistakes_selects_just_those_nodes(browser, runs):
    page, tested = browser.open(runs("mistakes")), predictions(runs("mistakes")).query("split == 'test'")
    for link in ("#confusion .wrong a", "#confusion .right a", "#confusions a"):
        page.click(link)
        given, label = page.text("#card h3").removeprefix("Given ").split(", predicted ")
        nodes = tested["id"][(tested["given"].astype(str) == given) & (tested["label"].astype(str) == label)]
        assert sorted(page.listed("members")) == sorted(nodes.astype(str))
        assert page.text(link if "confusions" not in link else "#confusions td") == str(len(nodes))


def test_the_central_and_the_bridging_nodes_are_those_of_the_rank_command(browser, runs):
    page, result = browser.open(runs("weeks")), nl.load(runs("weeks"))
    assert page.texts("#central th > a") == result.rank("pagerank", 30)["id"].tolist()
    assert page.texts("#bridging th > a") == result.rank("bridging").query("score > 0")["id"].tolist()


def test_groups_have_names_at_every_level_and_curves_are_explained(browser, runs):
    page = browser.open(runs("tree"), link="#colour-level_2")
    titles = page.texts("#key bdi")
    assert len(set(titles)) == len(titles) > 4 and all(titles) and page.texts("#labels .label:not(.of-node)")
    assert len(page.texts(".curves figure")) == len([*filter(None, page.texts(".curves figcaption .note"))]) > 0


def test_edges_are_counted_once_drawn_once_and_have_their_direction_in_words(browser, runs):
    page, edges, table = browser.open(runs("towns"), link="#node-7"), towns()[0], predictions(runs("towns"))
    assert set(page.texts("#neighbours li > span")) == {"outgoing", "both ways"}
    cluster = table.set_index("id")["cluster"]
    pairs = pd.DataFrame(np.sort(edges.to_numpy(str), axis=1)).drop_duplicates()
    ends = np.column_stack([cluster[pairs[end]] == 0 for end in pairs])
    page.click("#clusters th a[href='#group-cluster-0']")
    assert f"{percent(ends.all(1).sum() / ends.any(1).sum())} of its edges stay inside" in page.text("#card p")
    page.run(
        """() => {
          const pen = document.querySelector("canvas").getContext("2d");
          pen.clearRect = () => { pen.canvas.dataset.lines = 0 };
          pen.lineTo = () => { pen.canvas.dataset.lines++ };
        }"""
    )
    page.click("#card .close")
    page.wait(f"() => document.querySelector('canvas').dataset.lines === '{len(pairs)}'")
