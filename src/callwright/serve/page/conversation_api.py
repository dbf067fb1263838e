"""The routes under /api/conversations, with which the page lists, reads, continues and deletes conversations."""

import re
from typing import Any
from urllib.parse import quote

import msgspec
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from ...agent import Agent
from ...concurrency.thread_pool import run_in_thread
from ...conversation import Conversation
from ...errors import ConfigError
from ...files import MAX_FILE_BYTES, File
from ...store import validate_identifier
from ..auth import Visitor
from ..digest import compute_digest
from ..error_mapping import ApiError
from ..hosted_tools import REQUEST_ID_PREFIX
from ..limits import Limits, read_json_body
from ..responses import NO_STORE_HEADERS, create_json_response
from .error_messages import create_page_error
from .feed_response import FeedResponse
from .live_turns import LiveTurn, LiveTurns, TurnInput
from .routing import PageRouter, parse_offset
from .view import ConversationView, Item, build_prompt_item

CONVERSATIONS_PER_PAGE = 50
_MAX_TITLE_LENGTH = 120
_MAX_FILES_PER_PROMPT = 10
_CHAT_ID_PATTERN = re.compile(r"[\w-]{1,255}")


class Attachment(msgspec.Struct, forbid_unknown_fields=True):
    data: bytes  # base64 in the JSON
    media_type: str
    name: str = ""


class TurnRequest(msgspec.Struct, forbid_unknown_fields=True):
    """A prompt, a decision on an approval, or neither, which resumes the last turn."""

    prompt: str | None = None
    files: list[Attachment] = []
    key: str | None = None
    approval: str | None = None
    approved: bool = False


class ConversationApi:
    def __init__(self, agent: Agent, live_turns: LiveTurns, limits: Limits, page_info: dict[str, Any]) -> None:
        self._agent = agent
        self._live_turns = live_turns
        self._limits = limits
        self._page_info = page_info | {
            "max_files": _MAX_FILES_PER_PROMPT,
            "max_file_bytes": MAX_FILE_BYTES,
            "max_body_bytes": limits.body_bytes,
        }

    def build_routes(self, router: PageRouter) -> list[Route]:
        path = "/api/conversations/{id}"
        return [
            router.create_route("GET", "/api/conversations", self._list_conversations),
            router.create_route("GET", path, self._get_conversation),
            router.create_route("POST", path, self._start_turn),
            router.create_route("DELETE", path, self._delete_conversation),
            router.create_route("GET", path + "/events", self._follow_turn),
            router.create_route("POST", path + "/stop", self._stop_turn),
            router.create_route("GET", path + "/files/{position:int}/{index:int}", self._get_file),
        ]

    async def _list_conversations(self, request: Request, visitor: Visitor) -> Response:
        page = await run_in_thread(self._list_titles, visitor.owner, parse_offset(request))
        session = {
            "tools": [tool.name for tool in self._agent.registry.tools if tool.enabled is True],
            "roles": sorted(visitor.roles),
            "owner_digest": compute_digest(visitor.owner)[:16],  # separates the drafts of owners who share a browser
        }
        return create_json_response(self._page_info | session | page)

    def _list_titles(self, owner: str, offset: int) -> dict[str, Any]:
        end = offset + CONVERSATIONS_PER_PAGE
        prompts = self._agent.store.list_first_prompts(owner, without=REQUEST_ID_PREFIX, limit=end + 1)
        conversations = [
            {"id": conversation_id, "title": prompt[:_MAX_TITLE_LENGTH]}
            for conversation_id, prompt in list(prompts.items())[offset:end]
            if _CHAT_ID_PATTERN.fullmatch(conversation_id)
        ]
        return {"conversations": conversations, "next_offset": end if len(prompts) > end else None}

    async def _get_conversation(self, request: Request, visitor: Visitor) -> Response:
        """An idle page polls this with If-None-Match, so an unchanged conversation is not rendered."""
        chat = await self._open_conversation(request, visitor)
        was_running = self._live_turns.find_turn(chat) is not None
        exported = await chat.aexport()
        is_running = was_running or self._live_turns.find_turn(chat) is not None
        interruptions = self._live_turns.get_interruptions(chat)
        request_ids = [pending["id"] for pending in exported["pending"]]
        endings = [(entry.message_count, len(entry.text), entry.error) for entry in interruptions]
        etag = f'"{compute_digest(exported["details"][-1:], request_ids, exported["unknown"], endings, is_running)}"'
        if request.headers.get("if-none-match", "").removeprefix("W/") == etag:
            return Response(status_code=304, headers=NO_STORE_HEADERS)
        view = await self._create_view(chat, visitor, exported)
        state = await run_in_thread(view.build_state)
        return create_json_response(state | {"running": is_running}, headers={"etag": etag})

    async def _delete_conversation(self, request: Request, visitor: Visitor) -> Response:
        chat = await self._open_conversation(request, visitor)
        if self._live_turns.find_turn(chat):
            raise create_page_error("busy")
        await chat.adelete()
        self._live_turns.discard_interruptions(chat)
        return create_json_response({})

    async def _get_file(self, request: Request, visitor: Visitor) -> Response:
        chat = await self._open_conversation(request, visitor)
        messages = (await chat.aexport())["messages"]
        try:
            file = messages[request.path_params["position"]].files[request.path_params["index"]]
        except IndexError:
            raise ApiError(404, "This file was not found.", "not_found") from None
        headers = {
            "content-disposition": f"attachment; filename*=UTF-8''{quote(file.name, safe='', errors='replace')}",
            "content-security-policy": "default-src 'none'; sandbox",
        }
        return Response(file.data, headers=NO_STORE_HEADERS | headers, media_type=file.media_type)

    async def _start_turn(self, request: Request, visitor: Visitor) -> Response:
        turn_request = await read_json_body(request, TurnRequest, self._limits.body_bytes)
        chat = await self._open_conversation(request, visitor)
        exported = await chat.aexport()
        turn = self._live_turns.find_turn(chat)
        if turn and turn_request.key and turn_request.key == turn.input.request_key:  # sent again after a disconnect
            return await self._attach_to_turn(chat, visitor, turn)
        if turn_request.approval:
            turn_input = _prepare_decision(chat, visitor, exported, turn_request)
        else:
            turn_input = await run_in_thread(_prepare_prompt, chat, exported, turn_request)
        turn = self._live_turns.start_turn(chat, turn_input)
        return FeedResponse(turn, await self._build_stored_items(chat, visitor, exported, turn), waits_for_turn=True)

    async def _follow_turn(self, request: Request, visitor: Visitor) -> Response:
        chat = await self._open_conversation(request, visitor)
        turn = self._live_turns.find_turn(chat)
        if not turn:
            return Response(status_code=204, headers=NO_STORE_HEADERS)
        return await self._attach_to_turn(chat, visitor, turn)

    async def _stop_turn(self, request: Request, visitor: Visitor) -> Response:
        turn = self._live_turns.find_turn(await self._open_conversation(request, visitor))
        if turn:
            turn.request_stop()
        return create_json_response({"running": turn is not None})

    async def _attach_to_turn(self, chat: Conversation, visitor: Visitor, turn: LiveTurn) -> Response:
        items = await self._build_stored_items(chat, visitor, await chat.aexport(), turn)
        return FeedResponse(turn, items, waits_for_turn=False)

    async def _build_stored_items(
        self, chat: Conversation, visitor: Visitor, exported: dict[str, Any], turn: LiveTurn
    ) -> list[Item]:
        view = await self._create_view(chat, visitor, exported)
        return await run_in_thread(view.build_items, turn.input.message_count)

    async def _create_view(self, chat: Conversation, visitor: Visitor, exported: dict[str, Any]) -> ConversationView:
        interruptions = self._live_turns.get_interruptions(chat)
        instructions = await self._agent.aresolve_instructions(visitor.context, visitor.owner)
        return ConversationView(self._agent, instructions, exported, interruptions)

    async def _open_conversation(self, request: Request, visitor: Visitor) -> Conversation:
        conversation_id = request.path_params["id"]
        if not _CHAT_ID_PATTERN.fullmatch(conversation_id):
            raise create_page_error("not_found")
        return await self._agent.aconversation(conversation_id, owner=visitor.owner, context=visitor.context)


def _prepare_decision(
    chat: Conversation, visitor: Visitor, exported: dict[str, Any], request: TurnRequest
) -> TurnInput:
    pending = next((pending for pending in exported["pending"] if pending["id"] == request.approval), None)
    if pending is None:
        raise create_page_error("already_decided")
    role = pending["approver"]
    if role is not None and role not in visitor.roles:
        raise create_page_error("role_required")
    events = chat.astream_decision(pending["id"], approved=request.approved, by=visitor.owner, role=role)
    return TurnInput(events, len(exported["messages"]), decided_call_id=pending["call_id"])


def _prepare_prompt(chat: Conversation, exported: dict[str, Any], request: TurnRequest) -> TurnInput:
    """Without a prompt or files, the last turn is resumed."""
    message_count = len(exported["messages"])
    files = _parse_attachments(request.files)
    text = request.prompt or ""
    if request.prompt is None and not files and message_count:
        return TurnInput(chat.astream(), message_count)
    if not text.strip() and not files:
        raise ApiError(400, "Write a message first.")
    try:
        key = None if request.key is None else validate_identifier("key", request.key)
    except ConfigError as error:
        raise ApiError(400, str(error)) from None
    prompt: list[str | File] = [*files]
    if text.strip():
        prompt.insert(0, text)
    turn_input = TurnInput(chat.astream(prompt, key=key), message_count, key)
    if key is None or all(details["key"] != key for details in exported["details"]):
        turn_input.prompt_item = build_prompt_item(text, files, key)
    return turn_input


def _parse_attachments(attachments: list[Attachment]) -> list[File]:
    if len(attachments) > _MAX_FILES_PER_PROMPT:
        raise ApiError(400, f"A message can have at most {_MAX_FILES_PER_PROMPT} files.", "invalid_file")
    try:
        return [File(attachment.data, attachment.media_type, attachment.name[:255]) for attachment in attachments]
    except ConfigError:
        message = f"Attach a PNG, JPEG, GIF or WebP image, or a PDF, of at most {MAX_FILE_BYTES >> 20} MB."
        raise ApiError(400, message, "invalid_file") from None
