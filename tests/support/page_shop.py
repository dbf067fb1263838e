"""The visitors and tools of the chat page's tests."""

import base64
import threading

from callwright import Context, tool
from callwright.serve import Visitor

PNG = base64.b64decode("iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAIAAACQd1PeAAAADElEQVR4nGO4UGAAAAOEAXFmm3waAAAAAElFTkSuQmCC")
PDF = b"%PDF-1.4\n%%EOF\n"
_ROLES_BY_NAME = {"maria": {"manager"}, "olga": {"auditor"}}


def load_context(owner):
    return f"context of {owner}"


def identify_by_cookie(request):
    name = request.cookies.get("user")
    return Visitor(name, load_context(name), roles=_ROLES_BY_NAME.get(name, ())) if name else None


def build_cookie(name):
    return {"cookie": f"user={name}"}


class PageShop:
    """`place_order` blocks until `may_finish` is set, and `refund_order` needs a manager."""

    def __init__(self):
        self.orders = []
        self.refunds = []
        self.has_started = threading.Event()
        self.may_finish = threading.Event()

        @tool(effect="write")
        def place_order(ctx: Context, pizza: str) -> str:
            """Order a pizza."""
            ctx.report_progress("Contacting the kitchen", fraction=0.5)
            self.has_started.set()
            assert self.may_finish.wait(60)
            self.orders.append(pizza)
            return "Order placed."

        @tool(effect="write", approver="manager")
        def refund_order(ctx: Context, order_id: int, amount: int, note: str = "") -> str:
            """Refund an order."""
            self.refunds.append((ctx.data, order_id, amount, note))
            return f"Refunded {amount}."

        self.tools = [place_order, refund_order]

    def start_order(self, server, path, body, headers=None):
        """Send a prompt whose reply calls `place_order`, and disconnect while that call runs."""
        connection = server.start_request(path, body, headers)
        assert self.has_started.wait(20)
        connection.close()
