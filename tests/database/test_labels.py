"""A database with no clock: a typed graph, whose target table also has aggregates along the keys."""

import numpy as np
import pytest

import nodelight as nl
from tests.database.shop import as_folder, make_shop


@pytest.fixture(scope="module")
def shop():
    shop = make_shop(150)
    customers, orders = shop["customers"], shop["orders"]
    is_plus = orders["customer_id"].map(customers.set_index("customer_id")["plan"]) == "plus"
    orders["channel"] = np.where(is_plus, "phone", "web")
    shop["customers"] = customers[customers["customer_id"].isin(orders["customer_id"])]
    return shop


def test_tables_are_kinds_and_links_are_relations(shop, tmp_path):
    dataset = nl.Database(as_folder(shop, tmp_path / "shop"), "customers", label="plan").load(all_columns=True)
    graph, table = dataset.graph, dataset.source.nodes.attributes.table.frame
    assert {name: kind.num_nodes for name, kind in graph.kinds.items()} == {name: len(t) for name, t in shop.items()}
    assert [column.name for column in graph.kinds["products"].columns] == ["category", "price"]
    bought = next(relation for relation in graph.relations if relation.key == ("orders", "customer_id", "customers"))
    assert dataset.ids[bought.target.numpy()].tolist() == shop["orders"]["customer_id"].astype(str).tolist()
    totals = shop["lines"].merge(shop["orders"]).groupby("customer_id")["quantity"].sum()
    assert table["total quantity of lines"].tolist() == totals.tolist()


def test_the_label_reaches_no_feature_and_its_link_is_not_followed(shop, tmp_path):
    products = shop["products"].assign(maker_id=shop["products"]["product_id"] % 4 + 1)
    makers = shop["products"][:4].drop(columns="category").rename(columns={"product_id": "maker_id"})
    path = as_folder(shop | {"products": products, "makers": makers}, tmp_path / "shop")
    assert "makers" not in nl.Database(path, "products", label="maker_id").dataset.graph.kinds
    names = nl.Database(path, "products", label="category").dataset.feature_names
    assert "mean price of products, for its maker" in names
    assert not [name for name in names if "category" in name]


@pytest.mark.slow
@pytest.mark.parametrize("method", [nl.AutoClassify(networks=[]), nl.NodeClassifier("GraphSAGE")], ids=repr)
def test_a_label_that_only_another_table_tells_is_learned_and_applied_to_a_grown_database(shop, tmp_path, method):
    fewer = shop | {"customers": shop["customers"][:-10]}
    data = nl.Database(as_folder(fewer, tmp_path / "shop"), "customers", label="plan")
    assert nl.fit(method, data, out=tmp_path / "run", report=False, max_epochs=30).metrics["test/acc"] > 0.9
    found = nl.load(tmp_path / "run").predict(nl.Database(as_folder(shop, tmp_path / "later")))
    assert (found.predictions["label"][-10:].to_numpy() == shop["customers"]["plan"][-10:].to_numpy()).mean() >= 0.9
