"""Write an invented shop as four related tables: ``python examples/shop.py FOLDER [ORDER_LINES]``.

Each customer orders at a rate of their own until they leave. Members stay longer.
"""

import sys
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv

DAYS, LINES_PER_ORDER, ORDERS_PER_CUSTOMER = 730, 4, 10


def write_shop(folder: Path, num_lines: int = 80_000, seed: int = 0) -> None:
    random, start = np.random.default_rng(seed), np.datetime64("2023-01-01", "s")
    num_orders = num_lines // LINES_PER_ORDER
    num_customers, num_products = num_orders // ORDERS_PER_CUSTOMER, 20 + num_lines // 2_000
    joined, is_member = random.integers(0, DAYS - 30, num_customers), random.random(num_customers) < 0.3
    days_active = np.minimum(DAYS - joined, random.exponential(np.where(is_member, 900, 300)))
    appetite = days_active * random.gamma(1.5, 1, num_customers)
    buyer = random.choice(num_customers, num_orders, p=appetite / appetite.sum())
    seconds = ((joined[buyer] + random.random(num_orders) * days_active[buyer]) * 86_400).astype(np.int64)
    buyer, seconds = buyer[seconds.argsort()], np.sort(seconds)
    order, product = np.sort(random.integers(0, num_orders, num_lines)), random.integers(0, num_products, num_lines)
    prices = random.lognormal(2.5, 0.8, num_products).round(2)

    def words(choices: list[str], codes: np.ndarray) -> pa.Array:
        return pa.array(choices).take(codes)

    tables = {
        "customers": {
            "customer_id": np.arange(num_customers) + 1,
            "signup_date": start.astype("datetime64[D]") + joined,
            "plan": words(["guest", "member"], is_member.astype(int)),
            "region": words(["north", "south", "east", "west"], random.integers(0, 4, num_customers)),
        },
        "products": {
            "product_id": np.arange(num_products) + 1,
            "category": words(["food", "toys", "tools", "books", "garden"], random.integers(0, 5, num_products)),
        },
        "orders": {
            "order_id": np.arange(num_orders) + 1,
            "customer_id": buyer + 1,
            "order_date": start + seconds,
            "channel": words(["web", "store", "phone"], random.integers(0, 3, num_orders)),
        },
        "order_lines": {
            "line_id": np.arange(num_lines) + 1,
            "order_id": order + 1,
            "product_id": product + 1,
            "quantity": random.integers(1, 6, num_lines),
            "price": prices[product],
        },
    }
    folder.mkdir(parents=True, exist_ok=True)
    for name, columns in tables.items():
        pyarrow.csv.write_csv(pa.table(columns), folder / f"{name}.csv")


if __name__ == "__main__":
    write_shop(Path(sys.argv[1]), *map(int, sys.argv[2:]))
