// Renders conversation items as elements.
import { createButton, createElement } from "./dom.js";
import { renderStoredFiles } from "./files.js";
import { renderNodes } from "./markdown.js";

export const STATUS_LABELS = {
  writing: "Preparing",
  running: "Running",
  waiting: "No result yet",
  unstarted: "Not started",
  pending: "Needs approval",
  ok: "Done",
  error: "Failed",
  unknown: "Outcome unknown",
  refused: "Refused",
  repeated: "Repeated, not run again",
  skipped: "Skipped",
  denied: "Denied",
};
const ENDING_NOTES = {
  length: "The model's output limit cut this answer short.",
  step_limit: "The turn reached its limit of steps.",
  interrupted: "This answer was interrupted.",
};
const UNRESOLVED_NOTES = {
  unknown: "This may or may not have happened. Check before you ask for it again.",
  waiting: "This has not started, or is still running.",
};
// The runtime words these results for the model, so a card shows them only on request.
const RUNTIME_RESULT_SUMMARIES = {
  refused: "This was not run, because it did not pass a check.",
  repeated: "This was not run, because it repeats an earlier call.",
  skipped: "This was not run.",
  denied: "This was not run, because it was not approved.",
};
const INVISIBLE_CHARACTERS = /[\u200b\u202a-\u202e\u2066-\u2069]/g; // these could disguise what is being approved

// `view` has the conversation's `id`, `isStopping` and `sendDecision(approval, approved)`.
export function renderItem(item, view) {
  if (item.kind === "call") return renderCall(item, view);
  if (item.kind === "outcome") return createElement("p", "aside outcome", `${item.name}: ${STATUS_LABELS[item.status]}`);
  if (item.kind === "user") {
    return Object.assign(createElement("div", "user", renderStoredFiles(item, view.id), item.text), { dir: "auto" });
  }
  const note = ENDING_NOTES[item.ending];
  const answer = createElement("div", "answer", renderNodes(item.blocks), note && createElement("p", "aside", note));
  return Object.assign(answer, { dir: "auto" });
}

export function createCard(name, status, statusLabel, ...titleNodes) {
  const nameNode = createElement("span", "name", name || "Unreadable call");
  const title = createElement("div", "title", nameNode, createElement("span", "badge state", statusLabel), ...titleNodes);
  return Object.assign(createElement("section", `call ${status}`, title), { tabIndex: -1, ariaLabel: `Call of ${name}` });
}

export const renderReason = (reason) => createElement("p", "reason", reason && `Why: ${escapeInvisible(reason)}`);

function renderCall(call, view) {
  const card = createCard(
    call.name,
    call.status,
    getStatusLabel(call, view),
    call.repaired && createElement("span", "badge", "Repaired"),
    call.seconds > 0 && createElement("span", "time", formatDuration(call.seconds)),
  );
  card.id = `call-${call.id}`;
  card.classList.toggle("nested", Boolean(call.parent_id));
  const argumentList = createElement("dl");
  for (const [name, value] of call.arguments) {
    argumentList.append(createElement("dt", "", escapeInvisible(name)), createElement("dd", "", escapeInvisible(value)));
  }
  if (call.arguments.length) card.append(argumentList);
  if (call.progress) card.append(renderProgress(call.progress));
  const result = UNRESOLVED_NOTES[call.status] ?? call.content;
  if (call.status === "pending") {
    card.append(renderReason(call.reason), renderDecision(call, view));
  } else if (call.status in RUNTIME_RESULT_SUMMARIES) {
    const summary = createElement("summary", "", RUNTIME_RESULT_SUMMARIES[call.status]);
    card.append(createElement("details", "", summary, createElement("pre", "", result)));
  } else if (result) {
    card.append(createElement("div", "result", createElement("span", "", "Result"), createElement("pre", "", result)));
  }
  return card;
}

function getStatusLabel(call, view) {
  if (call.status === "running" && view.isStopping) return "Still going through";
  if (call.approver) return `Waiting for ${call.approver}`;
  if (call.external) return "Waiting for a result";
  return STATUS_LABELS[call.status];
}

function renderProgress({ message, fraction }) {
  const bar = fraction !== null && Object.assign(createElement("progress"), { value: fraction, ariaLabel: message });
  return createElement("div", "progress", createElement("span", "", message), bar);
}

function renderDecision(call, view) {
  const createRow = (note, ...buttons) => createElement("div", "decision", createElement("span", "", note), ...buttons);
  if (!call.approval || call.approver) return createRow("Nothing runs until this is decided. You can keep chatting.");
  const denyButton = createButton("Deny", "", () => view.sendDecision(call.approval, false));
  if (call.external) return createRow("Another app has to run this.", denyButton);
  const approveButton = createButton("Approve", "primary", () => view.sendDecision(call.approval, true));
  return createRow("Nothing runs until you decide.", denyButton, approveButton);
}

function formatDuration(seconds) {
  if (seconds < 1) return `${Math.ceil(seconds * 1000)} ms`;
  return `${seconds.toFixed(1)} s`;
}

// Inside JSON text, the result still has the same value.
export function escapeInvisible(text) {
  return text.replace(INVISIBLE_CHARACTERS, (character) => `\\u${character.charCodeAt(0).toString(16)}`);
}
