"""The customer's endpoints."""

from collections.abc import AsyncIterable
from contextlib import aclosing
from typing import Annotated
from uuid import UUID

from fastapi import APIRouter, Depends, Header
from fastapi.sse import EventSourceResponse, ServerSentEvent
from sqlalchemy import delete

from callwright import CallwrightError, Conversation
from callwright.events import CallRunning, Finished, Retrying, TextDelta

from .dependencies import SignedInCustomer, SupportAgent
from .http_errors import describe_error
from .schemas import CustomerMessage, Reply, TranscriptEntry, build_reply, build_transcript
from .tables import Customer

router = APIRouter(tags=["customer"])


async def open_own_conversation(agent: SupportAgent, scope: SignedInCustomer, conversation_id: UUID) -> Conversation:
    return await agent.aconversation(str(conversation_id), owner=scope.customer.id, context=scope)


Chat = Annotated[Conversation, Depends(open_own_conversation)]
IdempotencyKey = Annotated[UUID, Header(description="New for each message, and the same for each retry of it.")]


@router.post("/conversations/{conversation_id}/messages")
async def send_message(chat: Chat, message: CustomerMessage, idempotency_key: IdempotencyKey) -> Reply:
    """Run one turn. A retry returns the same reply, or resumes the turn if it failed."""
    return await build_reply(chat, await chat.arun(message.to_prompt(), key=str(idempotency_key)))


@router.post("/conversations/{conversation_id}/messages/stream", response_class=EventSourceResponse)
async def stream_message(
    chat: Chat, message: CustomerMessage, idempotency_key: IdempotencyKey
) -> AsyncIterable[ServerSentEvent]:
    """Run one turn as server-sent events. The last event is `reply` or `error`."""
    try:
        async with aclosing(chat.astream(message.to_prompt(), key=str(idempotency_key))) as events:
            async for event in events:
                match event:
                    case TextDelta(text):
                        yield ServerSentEvent(event="text", data={"text": text})
                    case CallRunning(name=name):
                        yield ServerSentEvent(event="tool", data={"name": name})
                    case Retrying():  # the client discards the text since the last `tool` event
                        yield ServerSentEvent(event="retry", data={})
                    case Finished(result):
                        yield ServerSentEvent(event="reply", data=await build_reply(chat, result))
    except CallwrightError as error:  # the response's status has been sent already
        yield ServerSentEvent(event="error", data=describe_error(error))


@router.get("/conversations/{conversation_id}/messages")
async def get_transcript(chat: Chat) -> list[TranscriptEntry]:
    """The answer that follows a manager's decision appears here."""
    return build_transcript(await chat.amessages())


@router.delete("/account", status_code=204)
async def delete_account(agent: SupportAgent, scope: SignedInCustomer) -> None:
    """Delete the customer's conversations, photos, approval requests, orders and audit entries."""
    # The account goes last, so that the customer can repeat the request if either step fails.
    await agent.store.adelete_owner(scope.customer.id)
    async with scope.sessions.begin() as session:
        await session.execute(delete(Customer).filter_by(id=scope.customer.id))
