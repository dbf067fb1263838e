"""Plain functions with no declared effect, for a server to offer."""

_PRICES = {"tea": 3}
_cart = []


def get_cart() -> list[str]:
    return list(_cart)


def add_item(item: str) -> str:
    _cart.append(item)
    return "Added."


def get_price(item: str) -> int:
    return _PRICES[item]
