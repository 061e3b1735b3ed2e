"""The usual names of a graph's columns, in the form that ``plain`` gives them."""

ID = ("id", "nodeid", "node", "key", "vertex", "vertexid", "name")
ENDS = (
    ("source", "target"),
    ("from", "to"),
    ("src", "dst"),
    ("src", "dest"),
    ("src", "tgt"),
    ("src", "trg"),
    ("source", "destination"),
    ("origin", "destination"),
    ("sourceid", "targetid"),
    ("srcid", "dstid"),
    ("fromid", "toid"),
    ("fromnode", "tonode"),
    ("sourcenode", "targetnode"),
    ("fromnodeid", "tonodeid"),
    ("startid", "endid"),
    ("node1", "node2"),
    ("nodea", "nodeb"),
    ("id1", "id2"),
    ("head", "tail"),
    ("citing", "cited"),
    ("sender", "receiver"),
)
WEIGHT = ("weight", "weights", "edgeweight", "w", "wt")
LABEL = ("label",)
CLASS_NAMES = ("label", "class", "cluster", "community", "group")
ANSWERS = (
    *("label", "labels", "class", "classes", "classlabel", "target", "y", "split", "splits", "truth", "groundtruth"),
    *("gt", "cluster", "community", "trainmask", "valmask", "testmask"),
)
"""Columns that would give the answer away, and so are features only on request."""

PART_NAMES = {
    "train": 0,
    "training": 0,
    "val": 1,
    "valid": 1,
    "validation": 1,
    "dev": 1,
    "test": 2,
    "testing": 2,
    "": -1,
}
TOTALS = ("total", "totals", "sum", "grandtotal")
NULL_MARKS = ("\\N", "(null)", "(NULL)", "<null>", "[null]", "[NULL]", "<NA>")
"""What databases write for a blank, and what nobody means as a value."""
NULL_IDS = (*NULL_MARKS, "NULL")

NAME = ("name", "title")
TIME = ("time", "timestamp", "date", "datetime")
NOT_ENDS = ("relation", "predicate", "interaction", "type", "edgetype", "edgeid", "rowid", "transactionid")
NOT_TIMES = frozenset(
    {"birth", "born", "dob", "birthday", "birthdate", "expiry", "expires", "due", "end", "until", "to"}
)
"""Words in the name of a column of dates that are not when an edge was made."""
DISTANCES = ("distance", "dist", "length", "cost", "km", "miles", "pvalue")
RELATION = ("relation", "predicate", "relationship", "relationtype", "edgetype", "rel", "interaction", "type")
ABOUT_EDGES = frozenset({"type", "kind", "relation", "relationship", "rel", "predicate"})
"""Words in the name of a column that describes an edge or one of its ends, and so is not an end itself."""
ROW_WORDS = frozenset(
    {"x", "v", "c", "n", "row", "rownames", "rownum", "num", "line", "record", "level", "unnamed", "s", "sr", "seq"}
    | {"edge", "link", "tie", "interaction", "transaction", "message", "call", "trip", "entry", "oid", "fid"}
)
"""Words in the name of a column that numbers the rows of an edge table."""
MEASURES = ("year", "age", "salary", "level", "size", "price", "duration", "day", "month", "depth", "since")
NOT_WEIGHTS = frozenset(
    {*DISTANCES, *TIME, "latency", "delay", "year", "month", "day", "hour", "step", "at", "age", "rank", "price"}
    | {"id", "index", "code", "type", "no", "key", "zip", "lat", "lon", "latitude", "longitude", "discount", "tax"}
    | {"p", "pval", "padj", "fdr", "evalue", "balance", "fee", "rate"}
)
WEIGHT_WORDS = (
    *("combined", "weight", "strength", "count", "frequency", "freq", "quantity", "qty", "rating", "score"),
    *("confidence", "similarity", "total", "amount", "value", "num", "n"),
)
"""Words in the name of a column that may be offered as the weight. Earlier words are preferred."""

# The words below are those of ``kinds.header_words``.
ID_WORDS = ("id", "ids", "no", "nr", "number", "key", "code", "name", "idx", "index", "uuid", "pk")
TWO_KINDS = (
    (
        *("user", "customer", "author", "client", "buyer", "shopper", "reviewer", "reader", "viewer", "listener"),
        *("visitor", "student", "actor", "patient", "member", "person", "employee", "gene", "drug", "order", "invoice"),
    ),
    (
        *("item", "product", "movie", "paper", "film", "book", "article", "song", "track", "artist", "album", "video"),
        *("sku", "isbn", "asin", "stock", "business", "restaurant", "merchant", "course", "game", "app", "event"),
        *("project", "repo", "post", "page", "tag", "recipe", "disease", "publication", "document"),
    ),
)
"""Those who act, and what they act on. A column of each makes two kinds of node. Earlier words are preferred."""
ONE_KIND_ENDS = (
    ("source", "target"),
    ("from", "to"),
    ("user", "friend"),
    ("caller", "callee"),
    ("sender", "recipient"),
    ("sender", "receiver"),
    ("follower", "followee"),
    ("follower", "followed"),
    ("follower", "following"),
    ("parent", "child"),
    ("payer", "payee"),
    ("subject", "object"),
    ("ego", "alter"),
    ("winner", "loser"),
    ("employee", "manager"),
    ("package", "dependency"),
)
STARTS = frozenset({"source", "from", "src", "origin", "orig", "start", "first", "sender", "citing", "home", "row"})
STOPS = frozenset(
    {"target", "to", "dst", "dest", "destination", "end", "second", "receiver", "recipient", "cited", "away", "column"}
)
SIDES = STARTS | STOPS | {"node", "vertex", "col"}
"""Words that say which end a column is, but not what its nodes are."""
RELATIVES = frozenset(
    {"friend", "follower", "followee", "follows", "neighbor", "neighbour", "parent", "manager", "coauthor"}
)
"""Words for a node that is of the same kind as the one at the other end."""
NOUNS = frozenset(
    {*TWO_KINDS[0], *TWO_KINDS[1], *(word for pair in ONE_KIND_ENDS for word in pair), *RELATIVES, "node", "vertex"}
    | {"protein", "account", "airport", "city", "station", "country", "character", "word", "team", "player", "company"}
)
ENTITIES = NOUNS - {"order", "invoice", "event"}
"""Nouns whose ids, one to a row, are nodes rather than the numbers of edges."""
