"""The schema in text, with each decision and the flag that changes it."""

from typing import NamedTuple

from nodelight.io.database.schema.times import Clock, write_date


class TableFacts(NamedTuple):
    """What is said of one table.

    Args:
        time: How its rows are dated, in words.
        links: Each of its links, with the evidence for it.
    """

    name: str
    num_rows: int
    key: str
    time: str
    links: list[str]
    remarks: list[str]


def table_facts(clock: Clock, limit: float | None = None) -> list[TableFacts]:
    """Return the facts about each table. Rows whose own time is ``limit`` or later are not counted."""
    layout, facts = clock.layout, []
    for name, table in clock.space.tables.items():
        remarks, rows, time = list(layout.remarks[name]), table.num_rows, "none"
        if own := clock.time_of(name):
            times = f"SELECT {own} AS t FROM {clock.rows_before(name, limit)}"
            query = f"SELECT count(*), count(t), min(t), max(t) FROM ({times})"
            rows, dated, first, last = clock.space.row(query)
            time = layout.times[name] + (f", {write_date(first)[:10]} to {write_date(last)[:10]}" if dated else "")
            if dated < rows:
                remarks.append(f"{rows - dated:,} row(s) have no time that can be read, so a forecast leaves them out")
        elif links := layout.time_links(name):
            time = "that of " + " or ".join(dict.fromkeys(link.parent for link in links))
        found = [f"{str(link).removeprefix(name + '.')} ({link.why})" for link in layout.links_from(name)]
        facts.append(TableFacts(name, rows, "+".join(layout.keys.get(name, ())) or "none", time, found, remarks))
    return facts


def draw(facts: list[TableFacts]) -> list[str]:
    """Return lines that show each table, with its links below it."""
    lines = []
    for table in facts:
        lines.append(f"{table.name}: {table.num_rows:,} rows. Key: {table.key}. Time: {table.time}.")
        lines += [f"  +- {table.name}.{link}" for link in table.links]
        lines += [f"  {remark}." for remark in table.remarks]
    return [
        *lines,
        'To change a link: --data.keys "TABLE.COLUMN=PARENT" or "TABLE.COLUMN=none". '
        'To change a time: --data.times "TABLE.COLUMN" or "TABLE=none".',
    ]
