// The messages on the screen: the stored items, followed by the events of a running turn.
import { createElement, getElement } from "./dom.js";
import { renderNodes } from "./markdown.js";
import { renderItem } from "./render.js";

const AUTOSCROLL_MARGIN_PIXELS = 80;

const log = getElement("log");
const scroller = getElement("scroller");

export function scrollToBottom() {
  scroller.scrollTop = scroller.scrollHeight;
}

// Run `update`, and keep the view at the bottom if it was there.
export function updateWithAutoscroll(update) {
  const wasAtBottom = scroller.scrollHeight - scroller.scrollTop - scroller.clientHeight < AUTOSCROLL_MARGIN_PIXELS;
  update();
  if (wasAtBottom) scrollToBottom();
}

export class Transcript {
  #view;
  #nodesByKey = new Map();
  #callsByKey = new Map();
  #streamedAnswer = null;

  constructor(view) {
    this.#view = view;
  }

  get hasRunningCall() {
    return this.#callsByKey.values().some((call) => call.status === "running");
  }

  showItems(items) {
    this.#nodesByKey.clear();
    this.#callsByKey.clear();
    log.replaceChildren();
    for (const item of items) this.appendItem(item);
  }

  appendItem(item) {
    return log.appendChild(renderItem(item, this.#view));
  }

  // An event replaces the node of an earlier one with the same key.
  applyEvent(event) {
    const previousNode = this.#nodesByKey.get(event.key) ?? log.querySelector(`#${CSS.escape(event.key)}`);
    this.#callsByKey.delete(event.key);
    if (event.kind === "removed") return this.#removeNode(event.key, previousNode);
    if (event.kind === "call") this.#callsByKey.set(event.key, event);
    const node = this.#renderEvent(event);
    this.#nodesByKey.set(event.key, node);
    if (log.contains(previousNode)) previousNode.replaceWith(node);
    else if (event.kind === "text") this.#getStreamedAnswer().append(node);
    else log.append(node);
  }

  renderCallsAgain() {
    for (const call of [...this.#callsByKey.values()]) this.applyEvent(call);
  }

  setDecisionsEnabled(isEnabled) {
    for (const button of log.querySelectorAll(".decision button")) button.disabled = !isEnabled;
  }

  #renderEvent(event) {
    if (event.kind === "text") return createElement("div", "part", renderNodes(event.blocks));
    if (event.kind === "trimmed") return createElement("p", "aside", "The assistant no longer sees the earliest messages.");
    return renderItem(event, this.#view);
  }

  #removeNode(key, node) {
    const parent = node?.parentElement;
    node?.remove();
    this.#nodesByKey.delete(key);
    if (parent?.matches(".answer:empty")) parent.remove();
  }

  #getStreamedAnswer() {
    if (!this.#streamedAnswer || this.#streamedAnswer !== log.lastChild) {
      this.#streamedAnswer = this.appendItem({ kind: "answer", blocks: [] });
    }
    return this.#streamedAnswer;
  }
}
