"""AutoLink and ComplEx on knowledge graphs, by filtered MRR over both ends of the published test triples.

    python -m benchmarks.relations [relations complex pykeen] [--seeds 3] [--graphs NAME ...]

The last part is the peer, PyKEEN's ComplEx, which needs ``pip install pykeen``.
"""

import time

import pandas as pd

import nodelight as nl
from benchmarks.common import table
from benchmarks.links import DATA, fit, main, spread

GRAPHS = {"relations": ["umls", "codex_s", "wn18rr"], "complex": ["umls"], "pykeen": ["umls"]}


def ours(method, name, seed):
    began = time.process_time()
    result = fit(method, nl.Files(path=DATA / "tables" / name), seed)
    found = {key.removeprefix("link/"): result.metrics[key] for key in ("link/mrr", "link/hits_10", "popularity/mrr")}
    return found | {"seconds": time.process_time() - began}


def pykeen(name, seed):
    """Its ComplEx, with the width, loss, penalty, optimiser and number of epochs that AutoLink's has."""
    from pykeen.pipeline import pipeline
    from pykeen.triples import TriplesFactory

    edges = pd.read_csv(DATA / "tables" / name / "edges.csv.gz", dtype=str)
    began, triples = time.process_time(), edges[["source", "relation", "target"]].to_numpy(str)
    train = TriplesFactory.from_labeled_triples(triples[edges["split"] == "train"], create_inverse_triples=True)
    names = {"entity_to_id": train.entity_to_id, "relation_to_id": train.relation_to_id}
    test, val = (
        TriplesFactory.from_labeled_triples(triples[rows], **names)
        for rows in (edges["split"] == "test", ~edges["split"].isin(["train", "test"]))
    )
    small = {f"{part}_initializer": lambda weight: weight.normal_(std=1e-3) for part in ("entity", "relation")}
    result = pipeline(
        training=train,
        testing=test,
        validation=val,
        model="ComplEx",
        model_kwargs={"embedding_dim": 128} | small,
        regularizer="powersum",
        regularizer_kwargs={"p": 3, "weight": 0.02},
        training_loop="lcwa",
        loss="crossentropy",
        optimizer="adagrad",
        optimizer_kwargs={"lr": 0.1},
        training_kwargs={"num_epochs": 24, "batch_size": 100, "use_tqdm": False},
        evaluation_kwargs={"use_tqdm": False, "batch_size": 256},
        random_seed=seed,
        device="cpu",
    )
    found = {"mrr": result.get_metric("mrr"), "hits_10": result.get_metric("hits@10")}
    return found | {"seconds": time.process_time() - began}


def show(part, results):
    with_rule = part == "relations"
    rows = (
        [f"`{name}`", spread(runs["mrr"], 3), spread(runs["hits_10"], 3), f"{runs['seconds'].mean():.0f}"]
        + ([f"{runs['popularity/mrr'].mean():.3f}"] if with_rule else [])
        for name, runs in results.items()
    )
    return table(["graph", "MRR", "Hits@10", "CPU seconds", *["MRR of the commonest ends"] * with_rule], rows)


if __name__ == "__main__":
    measures = {
        "relations": lambda name, seed: ours(nl.AutoLink(), name, seed),
        "complex": lambda name, seed: ours(nl.ComplEx(), name, seed),
        "pykeen": pykeen,
    }
    main("relations", GRAPHS, measures, show, __doc__)
