"""The manager's endpoints. Each of them requires a manager's token."""

from typing import Annotated, Any
from uuid import UUID

from fastapi import APIRouter, Depends, HTTPException, Query
from sqlalchemy import select

from callwright import Conversation
from callwright.errors import EditError
from callwright.results import Pending

from .context import CustomerScope
from .dependencies import Sessions, SignedInManager, SupportAgent, authenticate_manager
from .schemas import Approval, Denial, Reply, TranscriptEntry, build_reply, build_transcript
from .tables import AuditEntry, Customer
from .write_tools import MANAGER_ROLE

PAGE_SIZE = 100
CONVERSATION_PATH = "/customers/{owner}/conversations/{conversation_id}"

router = APIRouter(prefix="/manager", tags=["manager"], dependencies=[Depends(authenticate_manager)])


async def open_customer_conversation(
    agent: SupportAgent, sessions: Sessions, owner: str, conversation_id: UUID
) -> Conversation:
    """An approved call runs with the context of the conversation's owner, not the manager's."""
    async with sessions() as session:
        customer = await session.get(Customer, owner)
    if customer is None:
        raise HTTPException(404, f"There is no customer {owner!r}.")
    return await agent.aconversation(str(conversation_id), owner=owner, context=CustomerScope(customer, sessions))


Chat = Annotated[Conversation, Depends(open_customer_conversation)]
Offset = Annotated[int, Query(ge=0)]


@router.get("/approvals")
async def list_approvals(agent: SupportAgent, offset: Offset = 0) -> list[Pending]:
    """The queue, oldest first. An entry's `owner`, `conversation_id` and `id` form the path of its decision."""
    return await agent.store.alist_approvals(approver=MANAGER_ROLE, limit=PAGE_SIZE, offset=offset)


@router.get(CONVERSATION_PATH + "/messages")
async def get_transcript(chat: Chat) -> list[TranscriptEntry]:
    """The conversation behind a request, with its photos."""
    return build_transcript(await chat.amessages())


@router.post(CONVERSATION_PATH + "/approvals/{id}/approve")
async def approve_request(chat: Chat, manager: SignedInManager, id: str, approval: Approval) -> Reply:
    try:
        result = await chat.aapprove(id, by=manager.id, role=MANAGER_ROLE, arguments=approval.arguments)
    except EditError as error:  # the request stays in the queue
        raise HTTPException(422, str(error)) from error
    return await build_reply(chat, result)


@router.post(CONVERSATION_PATH + "/approvals/{id}/deny")
async def deny_request(chat: Chat, manager: SignedInManager, id: str, denial: Denial) -> Reply:
    return await build_reply(chat, await chat.adeny(id, denial.reason, by=manager.id, role=MANAGER_ROLE))


@router.post(CONVERSATION_PATH + "/resume")
async def resume_conversation(chat: Chat) -> Reply:
    """Finish a decision that a crash or an outage interrupted. It is stored, so deciding again gets status 409."""
    return await build_reply(chat, await chat.aresume())


@router.get("/customers/{owner}/audit-log")
async def list_audit_entries(sessions: Sessions, owner: str, offset: Offset = 0) -> list[dict[str, Any]]:
    query = select(AuditEntry.__table__).filter_by(customer_id=owner).order_by(AuditEntry.id)
    async with sessions() as session:
        rows = await session.execute(query.limit(PAGE_SIZE).offset(offset))
        return [dict(row) for row in rows.mappings()]
