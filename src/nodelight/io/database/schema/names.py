"""What the names of tables and columns say about them."""

import re

ID_WORDS = {"id", "key", "no", "nr", "num", "number", "code", "ref", "uuid", "guid", "pk", "fk", "sk", "sku"}
TABLE_AFFIXES = {"tbl", "dim", "fact", "fct", "stg", "raw", "table", "data", "dataset", "master", "list"}
AMOUNT_WORDS = {"count", "num", "total", "size", "rating", "qty", "quantity", "level", "score", "amount", "price", "n"}


def words(name: str) -> list[str]:
    """Return the words of ``SupportRepId``, ``support_rep_id`` or ``Support Rep ID``, in lower case."""
    spaced = re.sub(r"(?<=[a-z\d])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})", " ", name)
    return re.findall(r"[^\W_]+", spaced.casefold())


def singular(name: str) -> str:
    """Return an English plural in the singular, and any other name as it is."""
    for ending, replacement in (("(?<=[^aeiouv])ies", "y"), ("(?<=ss|sh|ch|.x|tu)es", ""), ("(?<=[^sui])s", "")):
        if (shorter := re.sub(f"{ending}$", replacement, name)) != name:
            return shorter
    return name


def is_id(column: str) -> bool:
    """Return whether the name is that of a key, as ``id``, ``InvoiceNo`` and ``custkey`` are."""
    parts = words(column)
    return bool(parts) and (parts[-1] in ID_WORDS or parts[0] == "id" or bool(re.search(r"\w{4}(id|key)$", parts[-1])))


def column_stem(column: str) -> str:
    """Return what a key refers to: ``customer`` for ``CustomerID``, ``cust`` for ``o_custkey``, "" for ``id``."""
    parts = words(column)
    kept = [word for word in parts if word not in ID_WORDS]
    if len(kept) > 1 and len(kept[0]) == 1:
        kept = kept[1:]
    text = "".join(kept)
    return singular(re.sub(r"(?<=\w{3})(id|key)$", "", text) if len(kept) == len(parts) or is_id(text) else text)


def table_stem(table: str) -> str:
    """Return what a table's rows are: ``customer`` for ``dim_customers``."""
    parts = words(table)
    return singular("".join([word for word in parts if word not in TABLE_AFFIXES] or parts))


def has_word(name: str, wanted: set[str]) -> bool:
    return not wanted.isdisjoint(words(name))
