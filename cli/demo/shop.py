"""A small shop's stock, kept in memory, and the tools that work on it."""

from typing import Annotated, Literal

from pydantic import Field

from deskhand.bot import Tool, tool

Warehouse = Literal["east", "west", "south"]

_STOCK = {
    "kettle": {"east": 14, "west": 3, "south": 0},
    "mug": {"east": 240, "west": 115, "south": 62},
    "teapot": {"east": 8, "west": 21, "south": 5},
}


def shop_tools() -> list[Tool]:
    stock = {product: dict(units) for product, units in _STOCK.items()}

    def is_sold(product: str) -> str | None:
        return None if product in stock else f"We sell {', '.join(stock)}, and no {product}."

    @tool(read_only=True, check=is_sold)
    async def check_stock(product: str, warehouse: Warehouse = "east") -> int:
        """Units of a product (kettle, mug or teapot) in one warehouse now."""
        return stock[product][warehouse]

    @tool(check=is_sold, bad_examples=["To look up stock; use check_stock for that."])
    async def restock(
        product: str, units: Annotated[int, Field(gt=0)], warehouse: Warehouse = "east"
    ) -> dict[str, int]:
        """Add units of a product to a warehouse's stock."""
        stock[product][warehouse] += units
        return {"in_stock": stock[product][warehouse]}

    return [check_stock, restock]
