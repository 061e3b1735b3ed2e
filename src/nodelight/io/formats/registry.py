"""Every format that is known, by its first bytes and its suffix: how it is read, or else how to convert it."""

import re
import zipfile
from collections.abc import Callable, Sequence
from pathlib import Path
from pkgutil import resolve_name
from typing import Any, NamedTuple

from nodelight.errors import InputError, listing
from nodelight.io.paths import existing, format_of, open_bytes, reading
from nodelight.io.rules import Rules

HEAD_BYTES = 2**16
HeaderTest = Callable[[Sequence[str]], bool]


class TableRequest(NamedTuple):
    """What the reader of a table is told.

    Args:
        is_header: Whether these cells are surely the header. Titles above such a row are skipped.
        encoding: That of text.
        notes: Told of what was skipped.
        role: Such as ``edges`` or ``nodes``.
        rules: The reading rules.
    """

    is_header: HeaderTest
    encoding: str
    notes: list[str]
    role: str
    rules: Rules


class Format(NamedTuple):
    """A kind of file. Its readers are named as ``module:function``, since some modules are slow to import.

    Args:
        name: As it stands in a sentence.
        signature: A pattern for the start of the file, after any white space.
        suffixes: They decide if the format has no signature, or if it can be read and no signature fits the file.
        graph: Reads a whole graph: ``(path, Reader) -> GraphTables``.
        edges: Reads edges and any node table: ``(path, Reader) -> (EdgeRows, DataFrame | None)``.
        table: Reads a table: ``(path, TableRequest) -> Table``.
        advice: How to convert the file, if the format is not read.
    """

    name: str
    signature: bytes = b""
    suffixes: tuple[str, ...] = ()
    graph: str = ""
    edges: str = ""
    table: str = ""
    advice: str = ""

    def read(self, function: str, path: Path, settings: Any) -> Any:
        """Call one of the three readers, and turn a parser's failure into an error that names the file."""
        with reading(path, self.name, settings.encoding):
            return resolve_name(f"nodelight.io.formats.{function}")(path, settings)


XML = rb"(?=<)(?s:.*?)"
ZIP = rb"PK\x03\x04"
COMMENTS = rb"(?:(?:[#%]|//|```).*\n|/\*(?s:.*?)\*/|\s)*+"
TO_CSV = "Save its tables as CSV or Parquet"
WITH_GEPHI = "Open it in Gephi, and export it as GraphML."
WITH_CYTOSCAPE = "Open it in Cytoscape, and use File > Export > Network to File, as GraphML."
UNPACK = "Unpack it, and name the files or their folder."


def _unread(name: str, signature: bytes, advice: str, *suffixes: str) -> Format:
    return Format(name, signature, suffixes, advice=advice)


TEXT = Format("a text table", table="delimited:read_delimited")
EXCEL = Format(
    "an Excel workbook",
    ZIP + rb"(?s:.{26})(?:xl/|docProps/|_rels/|\[Content_Types)",
    (".xlsx", ".xlsm"),
    table="excel:read_sheet",
)
LINQS = Format("LINQS", suffixes=(".content",), graph="linqs:read_linqs")
NETKIT = Format("a NetKit schema", suffixes=(".arff",), graph="netkit:read_arff")
JSON = Format("JSON", rb'(?:\[\s*)?\{\s*"', (".json", ".cyjs"), "node_link:read_json", table="json_table:read_records")
FORMATS = (
    # The first that fits is taken, so a format stands before any that it is a special case of.
    _unread(
        "a SQLite database",
        rb"SQLite format 3\0",
        "Its related tables are read by --data Database --data.path FILE. For a table of edges, save that as CSV: "
        'sqlite3 -header -csv FILE "SELECT * FROM edges" > edges.csv',
    ),
    _unread("a DuckDB database", rb"(?s:.{0,8}DUCK.\0)", "Run COPY edges TO 'edges.parquet' in DuckDB."),
    _unread(
        "an AnnData file (h5ad)",
        b"",
        "In Python, save adata.obs.join(adata.to_df()) with to_parquet, for --data.nodes; "
        'and any adata.obsp["connectivities"] with scipy.io.mmwrite, for --data.edges.',
        ".h5ad",
    ),
    _unread("a MATLAB 7.3 file (HDF5)", rb"MATLAB 7\.3", "Save it again in MATLAB, with save -v7."),
    _unread("an HDF5 file", rb"\x89HDF", f"{TO_CSV}, with h5py or pandas.read_hdf."),
    _unread("an Arrow or Feather file", rb"ARROW1|FEA1", "Convert it: pandas.read_feather(FILE).to_parquet(NEW)."),
    _unread("an ORC file", rb"ORC[\0-\x08\n\x11][\0-\x1f]", "Convert it: pandas.read_orc(FILE).to_parquet(NEW)."),
    _unread("an Avro file", rb"Obj\x01", f"{TO_CSV}, with Spark or fastavro."),
    _unread("a PyTorch file", b"", "Load it in Python, and pass the graph to nl.fit.", ".pt", ".pth"),
    _unread("a pickle", rb"\x80[\x02-\x05]", f"Pickles can run code. {TO_CSV}, or pass the graph to nl.fit."),
    _unread(
        "a NumPy array",
        rb"\x93NUMPY|" + ZIP + rb"(?s:.{26})\w+\.npy",
        "Features go in --data.features. Save edges with numpy.savetxt, or an adjacency matrix with scipy.io.mmwrite.",
    ),
    _unread("an R data file", b"", "In R, use write.csv, or igraph's write_graph.", ".rds", ".rda", ".rdata"),
    _unread("a Stata, SPSS or SAS file", b"", f"{TO_CSV}.", ".dta", ".sav", ".sas7bdat", ".xpt"),
    _unread("an old Excel workbook (.xls)", rb"\xd0\xcf\x11\xe0", "Save it as .xlsx or CSV."),
    _unread("a spreadsheet of another kind than .xlsx", b"", "Save it as .xlsx or CSV.", ".ods", ".xlsb", ".numbers"),
    _unread("a Gephi project", b"", WITH_GEPHI, ".gephi"),
    _unread("a Cytoscape session", b"", WITH_CYTOSCAPE, ".cys"),
    _unread("a graph-tool file", rb"\xe2\x9b\xbe gt", 'In graph-tool, use g.save("graph.graphml").'),
    _unread("a PDF document", rb"%PDF-", f"{TO_CSV}."),
    EXCEL,
    Format("Parquet", rb"PAR1[\0-\x1f]", (".parquet", ".pq"), table="parquet:read_parquet"),
    Format("a MATLAB file", rb"MATLAB 5", (".mat",), graph="matlab:read_mat"),
    _unread("an archive", ZIP + rb"|7z\xbc\xaf|Rar!\x1a|(?s:.{257})ustar[\0 ]", UNPACK),
    _unread("compressed", rb"\x1f\x8b|BZh\d1AY|\xfd7zXZ|\x28\xb5\x2f\xfd|\x04\x22\x4d\x18", "Decompress it first."),
    Format("GraphML", XML + rb"<(?:\w+:)?graphml\b", (".graphml",), graph="markup:read_graphml"),
    Format("GEXF", XML + rb"<gexf\b", (".gexf",), graph="markup:read_gexf"),
    _unread(
        "an HTML page", rb"(?i:(?:<\?xml.*\s*)?<(?:!doctype html|html\b))", "If it is a download, get the raw file."
    ),
    _unread("GXL", XML + rb"<gxl\b", "Convert it with Graphviz: gxl2gv FILE | gv2gml -o graph.gml"),
    _unread("XGMML", XML + rb"<graph[\s>]", WITH_CYTOSCAPE),
    _unread("RDF", XML + rb"<rdf:RDF\b|" + COMMENTS + rb"@(?:prefix|base) ", "Save its triples as CSV, with rdflib."),
    _unread("XML, but neither GraphML nor GEXF", rb"<\?xml\s", f"{TO_CSV}."),
    _unread(
        "Cytoscape's CX",
        rb'\[\s*\{\s*"(?:CXVersion"|(?:numberVerification|metaData|nodes|edges|@context|'
        rb'networkAttributes)"\s*:\s*\[\s*\{)',
        WITH_CYTOSCAPE,
    ),
    Format("Neo4j's JSON", rb'\{ ?"type": ?"node"', graph="node_link:read_json"),
    Format("a JSON table", rb'\[\s*\{(?![^}]*"(?:source|from|start)"\s*:)\s*"', table="json_table:read_records"),
    Format(
        "JSON Lines",
        COMMENTS + rb'(?:\{\s*".*\}\s*\n' + COMMENTS + rb'\{|\[["\d].*\] *\n\[)',
        table="json_table:read_records",
    ),
    JSON,
    Format("GML", COMMENTS + rb"(?:(?:Creator|Version)\b.*\s*)*graph\s*\[", (".gml",), graph="markup:read_gml"),
    Format("Matrix Market", rb"%+\s*MatrixMarket", (".mtx",), edges="matrix_market:read_matrix_market"),
    Format(
        "Pajek",
        COMMENTS + rb"(?i:\*(?:vertices|network|edges|arcs|links|states|multilayer|bipartite))",
        edges="pajek:read_pajek",
    ),
    _unread(
        "Graphviz DOT",
        COMMENTS + rb'(?i:(?:strict\s+)?(?:di)?graph\b\s*(?:"[^"]*"|[^\s{]+)?\s*\{(?![\'"]\w+[\'"]:))',
        "Convert it with Graphviz: gv2gml FILE -o graph.gml",
    ),
    _unread("UCINET DL", rb"(?i:dl[\s,]+(?:(?:n[rcm]?|format)\s*=|n\s(?s:.*?)\sdata:))", WITH_GEPHI),
    _unread("GDF", rb"(?i:nodedef>)", WITH_GEPHI),
    _unread("Netdraw's VNA", rb"(?i:\*(?:node|tie) (?:data|properties))", WITH_GEPHI),
    _unread("Tulip's TLP", rb"\(tlp\s", WITH_GEPHI),
    _unread("LEDA", COMMENTS + rb"LEDA\.GRAPH", "Convert it with networkx: read_leda, then write_graphml."),
    _unread("graph6 or sparse6", b"", "Convert it with networkx: read_graph6, then write_graphml.", ".g6", ".s6"),
    _unread(
        "DIMACS", rb"(?:c\b.*\s*)*+p (?:edge|col|sp|max|min) +\d+ +\d", "Keep the a and e lines, without that letter."
    ),
    _unread("METIS", b"", "Convert it with NetworKit: readGraph, then writeGraph as GraphML.", ".metis"),
    _unread("LGL", b"", "Convert it with igraph: Read_Lgl, then write_graphml.", ".lgl"),
    _unread("TGF", b"", "Open it in yEd, and save it as GraphML.", ".tgf"),
    _unread("an OBO ontology", rb"format-version: ", "Read it with obonet, and pass the graph to nl.fit."),
    _unread("a script for a database", b"", "Run it there, and export the tables as CSV.", ".sql", ".cypher", ".cql"),
    _unread("a Git LFS pointer", rb"version https://git-lfs", "Fetch the file itself, with git lfs pull."),
    Format("SIF", suffixes=(".sif",), edges="neighbour_lists:read_sif"),
    Format("an adjacency list", suffixes=(".adjlist",), edges="neighbour_lists:read_adjacency_list"),
    LINQS,
    NETKIT,
)
NAME_OTHER_FILES = (LINQS, NETKIT)


def identify(source: str | Path, rules: Rules) -> Format:
    """Return the format of a file, which is ``TEXT`` if no other fits. Refuse one that is known but is not read."""
    path = existing(source)
    suffix, head = format_of(path), _head(path, rules)
    by_content = (
        known
        for known in FORMATS
        if (rules.recognises_contents or known.edges)
        and (re.match(known.signature, head) if known.signature else suffix in known.suffixes)
    )
    by_suffix = (known for known in FORMATS if suffix in known.suffixes and not known.advice)
    found = next(by_content, None) or next(by_suffix, TEXT)
    if found.advice:
        raise InputError(f"{path.name} is {found.name}, which is not read. {found.advice}")
    return found


def _head(path: Path, rules: Rules) -> bytes:
    """The first bytes, decompressed, without a byte-order mark or white space, and with one kind of line end."""
    with reading(path, "a compressed file"):
        with path.open("rb") as file:
            if (start := file.read(5)).startswith(b"PAR1"):  # The .gz of x.parquet.gz is for its columns.
                return start
        if path.suffix.lower() == ".zip" and rules.recognises_contents:
            with zipfile.ZipFile(path) as archive:
                names = [name for name in archive.namelist() if not name.startswith("__MACOSX")]
            if len(names) > 1:
                raise InputError(f"{path.name} is an archive of several files ({listing(names, 4)}). {UNPACK}")
        with open_bytes(path) as file:
            head = file.read(HEAD_BYTES)
    return head.removeprefix(b"\xef\xbb\xbf").lstrip().replace(b"\r\n", b"\n").replace(b"\r", b"\n")
