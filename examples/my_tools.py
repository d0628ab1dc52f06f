"""A read and a write. Name this file under `[tools] python` to try them."""

from typing import Annotated, Literal

from pydantic import Field

from deskhand.bot import tool

Warehouse = Literal["east", "west", "south"]

# Your own tools would use a database or an API here.
STOCK = {"mug": {"east": 240, "west": 115, "south": 62}}


def is_known(product_id: str) -> str | None:
    return None if product_id in STOCK else f"No such product. There are: {', '.join(STOCK)}."


@tool(read_only=True, check=is_known)
async def check_stock(product_id: str, warehouse: Warehouse = "east") -> int:
    """Units of a product in stock now."""
    return STOCK[product_id][warehouse]


@tool(check=is_known, bad_examples=["Asking how many there are; use check_stock for that."])
def write_off(
    product_id: str, units: Annotated[int, Field(gt=0)], warehouse: Warehouse = "east"
) -> dict[str, int]:
    """Remove broken or lost units from stock."""
    STOCK[product_id][warehouse] -= units
    return {"left": STOCK[product_id][warehouse]}
