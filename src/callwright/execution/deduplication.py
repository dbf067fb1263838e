"""The rules that keep a side effect from happening twice, and the idempotency keys of writes.

The runtime never guesses what a repeat means. Where it could be either a second order or a mistake, the call is
held: it does not run until the model confirms it by its id. docs/tools.md has the rules as a table.
"""

import logging
from collections import defaultdict
from dataclasses import dataclass, field

from ..messages import Status
from ..tools.fingerprint import canonicalize_value, compute_digest, compute_fingerprint
from .validation import CheckedCall, ValidCall

logger = logging.getLogger("callwright")


@dataclass(slots=True, eq=False)
class ReplyState:
    """What is known of the writes of one reply."""

    has_failure: bool = False  # so its later writes, which may depend on the failed one, are skipped
    call_counts: dict[str, int] = field(default_factory=dict)  # by fingerprint
    parent: ReplyState | None = None  # for a sub-agent's reply, the one that called it

    def record_failure(self) -> None:
        self.has_failure = True
        if self.parent:
            self.parent.record_failure()


@dataclass(frozen=True, slots=True)
class Position:
    """A point in the turn."""

    reply: ReplyState | None  # None for an earlier turn
    write_count: int  # how many writes had run


@dataclass(slots=True)
class WriteState:
    """What the turn knows of one call fingerprint."""

    last_success: Position | None = None
    settled_result: str = ""  # of an earlier turn's call whose outcome has just become known
    is_unknown: bool = False  # an equal call, in any turn, has an unknown outcome
    is_denied: bool = False
    has_used_hold: bool = False  # an immediate repeat is held only once
    retry_keys: list[str] = field(default_factory=list)

    def add_retry_key(self, key: str) -> None:
        if key not in self.retry_keys:
            self.retry_keys.append(key)


@dataclass(frozen=True, slots=True)
class Objection:
    """Why a write does not run. One that is `held` may be confirmed."""

    status: Status
    reason: str
    held: bool = False


class WriteDeduplicator:
    """One turn's record of writes."""

    def __init__(self) -> None:
        self._states: defaultdict[str, WriteState] = defaultdict(WriteState)
        self._write_count = 0
        self._holds: dict[str, Position] = {}  # by call id, until it is confirmed
        # For each tool, the fingerprints with an unknown outcome in this turn, and whether each was an input error.
        self._failures: defaultdict[str, dict[str, bool]] = defaultdict(dict)
        self._earlier_call_ids: set[str] = set()
        self._interrupted_keys: dict[str, str] = {}  # by call id
        self._waiting_call_ids: defaultdict[str, set[str]] = defaultdict(set)  # by tool

    def identify_write(self, write: ValidCall, reply: ReplyState, seed: str | None) -> None:
        """Set the fingerprint of `write`, and its key unless it has one or `seed` is None."""
        tool = write.tool
        write.fingerprint = get_call_fingerprint(write)
        state = self._states[write.fingerprint]
        equal_count = reply.call_counts.get(write.fingerprint, 0)
        reply.call_counts[write.fingerprint] = equal_count + 1
        write.key = write.key or self._interrupted_keys.get(write.call.id, "")
        if write.key:
            if write.is_retriable:
                state.add_retry_key(write.key)
        elif equal_count < len(state.retry_keys):
            write.key = state.retry_keys[equal_count]
        elif seed:
            occurrence = (
                write.call.id if tool.repeatable or write.confirmed_id or write.is_deferred else equal_count + 1
            )
            write.key = compute_fingerprint(seed, compute_digest(write.fingerprint), occurrence)

    def check_write(self, write: ValidCall, reply: ReplyState) -> Objection | None:
        """Return the strictest objection to running `write` now."""
        if write.confirmed_id and write.confirmed_id not in self._holds:
            return Objection("refused", "a held call can be confirmed only once, and only in the turn that held it")
        if self._waiting_call_ids[write.tool.name] - {write.call.id}:
            return Objection("refused", f"an earlier {write.tool.spec.name} request is still waiting. Tell the user")
        failure = self._check_failures(write)
        if failure and not failure.held:
            return self._log_objection(write, failure)
        if self._states[write.fingerprint].is_denied:
            return Objection("denied", "this call was already denied")
        objection = self._check_repeat(write, reply) or failure
        return objection and self._log_objection(write, objection)

    def _check_failures(self, write: ValidCall) -> Objection | None:
        name = write.tool.spec.name
        failures = self._failures[write.tool.name]
        is_unknown = self._states[write.fingerprint].is_unknown
        if not (failures or is_unknown) or (write.is_retriable and write.fingerprint in failures):
            return None
        reason = f"the outcome of an earlier {name} call is unknown, so it may already have happened"
        if is_unknown or write.tool.is_declared_write or not all(failures.values()):
            return Objection("refused", f"{reason}. Tell the user that it needs to be checked")
        if write.confirmed_id:
            return None
        return Objection("refused", f"an earlier {name} call failed, and may have taken effect first", held=True)

    def _check_repeat(self, write: ValidCall, reply: ReplyState) -> Objection | None:
        state = self._states[write.fingerprint]
        success = state.last_success
        if not success or write.tool.effect != "write" or write.tool.repeatable:
            return None
        is_latest_write = success.write_count == self._write_count
        if hold := self._holds.get(write.confirmed_id):
            # Equal calls that were held in one reply are separate orders. One held in another reply was this one.
            if is_latest_write and success.write_count > hold.write_count and success.reply is not hold.reply:
                return Objection("repeated", "an equal call has run since this one was held")
            return None
        if success.reply is reply:
            return Objection("repeated", "an equal call in the same reply already ran", held=True)
        if not is_latest_write:
            return Objection("repeated", "an equal call already ran, and other calls have run since", held=True)
        reason = "an equal call already ran, and was not run again"
        if state.settled_result:
            reason += f". Its result at that time: {state.settled_result}"
        return Objection("repeated", reason, held=not (write.tool.is_declared_write or state.has_used_hold))

    def _log_objection(self, write: ValidCall, objection: Objection) -> Objection:
        if not write.tool.is_declared_write:
            logger.warning(
                "A call to %s was %s, because a tool with no declared effect counts as a write. Declare it with "
                'effect="read" if it changes nothing, repeatable=True if it may run again, or effect="write".',
                write.tool.name,
                "held" if objection.held else "refused",
            )
        return objection

    def record_outcome(self, call: CheckedCall, reply: ReplyState) -> None:
        if not call.is_write:
            return
        status = call.record.status
        if status not in ("ok", "repeated"):
            reply.record_failure()
        if call.tool and call.tool.is_delegate:  # its own calls are recorded
            return
        if isinstance(call, ValidCall):
            self._record_write(call, reply)
        elif call.tool and status == "unknown":  # it ran before its tool's signature changed
            self._failures[call.tool.name][""] = False

    def _record_write(self, write: ValidCall, reply: ReplyState) -> None:
        status = write.record.status
        state = self._states[write.fingerprint]
        if status != "skipped" and (hold := self._holds.pop(write.confirmed_id, None)):
            reply = hold.reply or reply
        if write.state.get("held"):
            self._record_hold(write, state, reply)
        elif status == "denied":
            state.is_denied = True
        elif status == "unknown":
            self._write_count += 1
            state.is_unknown = not write.is_retriable
            self._failures[write.tool.name][write.fingerprint] = write.state.get("input_error", False)
        elif status == "ok":
            self._write_count += 1
            state.last_success = Position(reply, self._write_count)
            self._failures[write.tool.name].pop(write.fingerprint, None)

    def _record_hold(self, write: ValidCall, state: WriteState, reply: ReplyState) -> None:
        self._holds[write.call.id] = Position(reply, self._write_count)
        success = state.last_success
        if success and success.write_count < self._write_count:
            reply.record_failure()  # it would have undone a later write, so what follows may depend on it
        elif success and success.reply is not reply:
            state.has_used_hold = True

    def record_earlier_write(self, write: ValidCall) -> None:
        """Note a write that an earlier turn left with an unknown outcome. Its record says what is known now."""
        if write.call.id in self._earlier_call_ids:  # the store knows more than the history, and is read first
            return
        self._earlier_call_ids.add(write.call.id)
        state = self._states[get_call_fingerprint(write)]
        status = write.record.status
        if status != "error" and write.is_retriable and write.key:
            state.add_retry_key(write.key)
        elif status == "unknown":
            state.is_unknown = True
        elif status == "ok":
            state.last_success = Position(None, 0)
            state.settled_result = write.record.content

    def record_interruption(self, call_id: str, key: str) -> None:
        """Note an idempotent call of this turn that a crash interrupted. It runs again with `key`."""
        self._interrupted_keys[call_id] = key

    def was_interrupted(self, call_id: str) -> bool:
        return call_id in self._interrupted_keys

    def record_waiting_call(self, tool_name: str, call_id: str) -> None:
        """Note a request that waits across turns. No other call to its tool runs meanwhile."""
        self._waiting_call_ids[tool_name].add(call_id)


def get_call_fingerprint(call: ValidCall) -> str:
    """Return a string that is equal for equal calls, however their arguments were spelled."""
    tool = call.tool
    arguments = call.record.arguments
    properties = tool.spec.parameters.get("properties", {})
    # A value from a default factory, such as a fresh id, would hide a repeat.
    values = {name: value for name, value in call.values.items() if name in arguments or "default" in properties[name]}
    return ascii((tool.name, canonicalize_value(tool.signature.defaults | values, arguments)))
