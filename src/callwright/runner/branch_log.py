"""A stored conversation as branches: its own messages, and those of each call to a sub-agent.

All branches share the conversation's lease, claims and approvals, which is what makes an inner write at most once.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable

from ..messages import Message
from ..results import CallRecord, Decision, Pending, StopReason
from ..store import StoredMessage, TurnLog
from ..usage import Usage

MAIN_BRANCH = ""

type Branches = defaultdict[str, list[Message]]  # by the id of the call that started each


def split_branches(stored: Iterable[StoredMessage]) -> Branches:
    branches: Branches = defaultdict(list)
    for entry in stored:
        branches[entry.branch].append(entry.message)
    return branches


class BranchLog:
    """The `WriteLog` of one branch."""

    def __init__(self, log: TurnLog, branches: Branches, branch: str = MAIN_BRANCH) -> None:
        self.owner = log.owner
        self.conversation_id = log.conversation_id
        self.messages = branches[branch]
        self.branches = branches
        self._log = log
        self._branch = branch

    def open_branch(self, call_id: str) -> BranchLog:
        return BranchLog(self._log, self.branches, call_id)

    def append_message(
        self, message: Message, seconds: float = 0.0, usage: Usage | None = None, stop_reason: StopReason | None = None
    ) -> None:
        self.messages.append(message)
        if self._branch:  # a sub-agent's answer does not end the conversation's turn
            stop_reason = None
        self._log.append_message(message, seconds, usage, stop_reason, branch=self._branch)

    def find_request(self, call_id: str) -> Pending | None:
        return next((entry.request for entry in self._log.approvals if entry.request.call_id == call_id), None)

    def get_idempotency_seed(self, turn_start: int) -> str:
        return self._log.get_idempotency_seed(turn_start)

    async def commit(self) -> None:
        await self._log.commit()

    async def claim_write(self, record: CallRecord, key: str) -> None:
        await self._log.claim_write(record, key)

    async def request_approval(
        self, record: CallRecord, *, approver: str | None = None, external: bool = False
    ) -> Pending:
        return await self._log.request_approval(record, approver=approver, external=external)

    def get_approval_state(self, record: CallRecord) -> Decision | Pending | None:
        return self._log.get_approval_state(record)

    def detach_write(self, call_id: str) -> Callable[[str | None], None]:
        return self._log.detach_write(call_id)
