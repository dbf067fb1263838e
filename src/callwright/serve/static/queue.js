// The requests that wait for one of the visitor's roles.
import * as api from "./api.js";
import { createButton, createElement, getElement, sleep } from "./dom.js";
import { STATUS_LABELS, createCard, escapeInvisible, renderReason } from "./render.js";

const POLL_MILLISECONDS = 3000;

const cardsByRequestId = new Map(); // a card is never rendered again, so a refresh keeps its edits

export async function watchQueue(signal) {
  while (!signal.aborted) {
    if (!document.hidden) await loadQueue();
    await sleep(POLL_MILLISECONDS, signal);
  }
}

export function clearQueue() {
  cardsByRequestId.clear();
  getElement("requests").replaceChildren();
  getElement("queue-status").textContent = "";
}

async function loadQueue() {
  try {
    showQueue(await api.listApprovals());
  } catch (error) {
    getElement("queue-note").textContent = error.message;
  }
}

function showQueue({ requests, has_more: hasMore }) {
  const ids = new Set(requests.map(({ id }) => id));
  for (const [id, card] of cardsByRequestId) {
    if (ids.has(id) || card.ariaBusy) continue;
    card.remove();
    cardsByRequestId.delete(id);
  }
  for (const request of requests.filter(({ id }) => !cardsByRequestId.has(id))) {
    cardsByRequestId.set(request.id, getElement("requests").appendChild(renderRequest(request)));
  }
  let note = "";
  if (hasMore) note = "More requests appear as these are decided.";
  else if (!requests.length) note = "No requests are waiting.";
  getElement("queue-note").textContent = note;
  getElement("queue-count").textContent = requests.length ? `${requests.length}${hasMore ? "+" : ""}` : "";
}

function renderRequest(request) {
  const owner = createElement("span", "time", `for ${escapeInvisible(request.owner)}`);
  const card = createCard(request.name, "pending", `Needs ${request.approver}`, owner);
  const fields = request.arguments.map(([name, json]) => createArgumentField(name, json));
  const reasonInput = Object.assign(createElement("textarea"), { rows: 1 });
  const failure = Object.assign(createElement("p", "reason failure"), { role: "alert" });

  async function sendDecision(approved) {
    const decision = { conversation_id: request.conversation_id, approved, reason: reasonInput.value.trim() };
    if (fields.some((field) => field.isEdited())) {
      decision.arguments = Object.fromEntries(fields.map((field) => [field.name, field.getJson()]));
    }
    setCardBusy(card, true);
    failure.textContent = "";
    try {
      const { status } = await api.decideApproval(request.id, decision);
      const outcome = STATUS_LABELS[status] ?? "Decided";
      getElement("queue-status").textContent = `${request.name} for ${request.owner}: ${outcome}.`;
    } catch (error) {
      const target = error.code === "already_decided" ? getElement("queue-status") : failure;
      target.textContent = error.message;
    }
    setCardBusy(card, false);
    await loadQueue();
  }

  const denyButton = createButton("Deny", "", () => sendDecision(false));
  const approveButton = createButton("Approve", "primary", () => sendDecision(true));
  card.append(
    renderReason(request.reason),
    ...fields.map((field) => field.label),
    createElement("label", "field", "Reason, if you deny it (the customer can read it)", reasonInput),
    failure,
    createElement("div", "decision", denyButton, approveButton),
  );
  return card;
}

// A string is edited as itself, and any other value as JSON. So is a string whose characters a text box would hide.
function createArgumentField(name, json) {
  const visibleJson = escapeInvisible(json);
  const isPlainString = json.startsWith('"') && !/\\[^"\\n]/.test(visibleJson);
  const initialText = isPlainString ? JSON.parse(json) : visibleJson;
  const input = Object.assign(createElement("textarea"), { rows: 1, value: initialText, spellcheck: false });
  return {
    name,
    label: createElement("label", "field", escapeInvisible(name), input),
    isEdited: () => input.value !== initialText,
    getJson: () => (isPlainString ? JSON.stringify(input.value) : input.value),
  };
}

function setCardBusy(card, isBusy) {
  card.ariaBusy = isBusy ? "true" : null;
  for (const control of card.querySelectorAll("button, textarea")) control.disabled = isBusy;
}
