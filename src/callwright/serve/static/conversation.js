// The open conversation. A turn runs on the server: this view only starts it, follows it, or asks to stop it.
import * as api from "./api.js";
import * as composer from "./composer.js";
import { createNotice, createSpinner, getElement, setStatus, sleep } from "./dom.js";
import { encodeFile } from "./files.js";
import { Transcript, scrollToBottom, updateWithAutoscroll } from "./transcript.js";

const POLL_MILLISECONDS = 2000;
const WAITING_NOTE_MILLISECONDS = 5000;

export class ConversationView {
  isStopping = false;
  #callbacks; // onFirstPrompt(item), onTurnEnd(), onNotFound(), onSignInError(error)
  #transcript = new Transcript(this);
  #closed = new AbortController();
  #etag = null;
  #loadCount = 0;
  #isBusy = false;
  #isRetrying = false;
  #waitingTimer;
  #sentMessage = null; // until the store is seen to have it
  #failedRequest = null; // { error, retry, key } of a request that started no turn

  constructor(id, callbacks) {
    this.id = id;
    this.#callbacks = callbacks;
  }

  get #isClosed() {
    return this.#closed.signal.aborted;
  }

  // Polling finds a turn that another tab or an approver starts, and recovers from a lost connection.
  async open() {
    this.#setBusy(false);
    await this.#loadConversation();
    while (!this.#isClosed) {
      await sleep(POLL_MILLISECONDS, this.#closed.signal);
      if (!this.#isClosed && !this.#isBusy && !document.hidden) await this.#loadConversation();
    }
  }

  close() {
    this.#closed.abort();
    clearTimeout(this.#waitingTimer);
  }

  sendDraft() {
    const message = !this.#isBusy && composer.takeMessage();
    if (message) this.sendMessage(message);
  }

  sendMessage(message) {
    if (this.#isBusy) return;
    getElement("empty").hidden = true;
    const bubble = this.#transcript.appendItem({ kind: "user", text: message.text, files: message.files });
    scrollToBottom();
    this.#startTurn({ prompt: message.text, key: message.key }, message, bubble);
  }

  sendDecision = (approval, approved) => this.#startTurn({ approval, approved });

  async stopTurn() {
    composer.focusComposer();
    await api.stopTurn(this.id).catch((error) => this.#showError(error, () => this.stopTurn()));
  }

  async #startTurn(turnRequest, message, bubble) {
    if (this.#isBusy) return;
    this.#failedRequest = null;
    this.#setBusy(true);
    this.#showActivity();
    composer.focusComposer();
    let hasStarted = false;
    try {
      if (message) turnRequest.files = await Promise.all(message.files.map(encodeFile));
      await this.#readTurn(turnRequest, () => {
        hasStarted = true;
        this.#sentMessage = message;
        if (message) composer.confirmMessage(message);
      });
    } catch (error) {
      if (!hasStarted) {
        bubble?.remove();
        if (message) composer.restoreMessage(message);
        const retry = message ? composer.submitDraft : () => this.#startTurn(turnRequest);
        this.#failedRequest = { error, retry, key: message?.key };
      }
    }
    await this.#endTurn();
  }

  async #followTurn() {
    if (this.#failedRequest?.error.code === "busy") this.#failedRequest = null; // the cause is now on the screen
    this.#setBusy(true);
    try {
      await this.#readTurn(null);
    } catch (error) {
      if (this.#isClosed) return;
      this.#setBusy(false);
      return this.#showLoadError(error); // the next poll attaches again
    }
    await this.#endTurn();
  }

  async #readTurn(turnRequest, onStart) {
    for await (const events of api.streamTurn(this.id, turnRequest, this.#closed.signal)) {
      if (events[0].kind === "start") onStart?.();
      if (this.#isClosed) return;
      updateWithAutoscroll(() => {
        for (const event of events) this.#applyEvent(event);
        this.#showActivity();
      });
    }
  }

  #applyEvent(event) {
    if (event.kind === "start") {
      getElement("empty").hidden = true;
      if (this.#sentMessage) this.#callbacks.onFirstPrompt(event.items[0] ?? this.#sentMessage);
      this.#transcript.showItems(event.items);
      this.#transcript.setDecisionsEnabled(false);
    } else if (event.kind === "status") {
      this.#isRetrying = event.status === "retrying";
    } else if (event.kind === "stopping") {
      this.isStopping = true;
      this.#transcript.renderCallsAgain();
    } else if (event.key) {
      this.#transcript.applyEvent(event);
    }
  }

  async #endTurn() {
    if (this.#isClosed) return;
    clearTimeout(this.#waitingTimer);
    // Still busy, so that nothing is sent before the stored conversation replaces the streamed one.
    await this.#loadConversation({ isAfterTurn: true });
    if (!this.#isClosed) this.#callbacks.onTurnEnd();
  }

  #setBusy(isBusy) {
    this.#isBusy = isBusy;
    this.#etag = null;
    this.#loadCount++; // a response that is still on its way is stale
    this.isStopping = false;
    this.#isRetrying = false;
    clearTimeout(this.#waitingTimer);
    getElement("send").disabled = isBusy;
    getElement("stop").hidden = !isBusy;
    getElement("delete").disabled = isBusy;
    this.#transcript.setDecisionsEnabled(!isBusy);
  }

  #showActivity(isSlow = false) {
    const hasRunningCall = this.#transcript.hasRunningCall;
    let note = "";
    if (this.isStopping) note = hasRunningCall ? "Stopping once this has gone through…" : "Stopping…";
    else if (this.#isRetrying) note = "The assistant did not answer. Trying again…";
    else if (isSlow && !hasRunningCall) note = "Still waiting for the assistant…";
    if (getElement("status").querySelector("[aria-label=Working]")?.textContent !== note) {
      updateWithAutoscroll(() => setStatus(createSpinner("Working", note)));
    }
    clearTimeout(this.#waitingTimer);
    if (!isSlow) this.#waitingTimer = setTimeout(() => this.#showActivity(true), WAITING_NOTE_MILLISECONDS);
  }

  async #loadConversation({ isAfterTurn = false } = {}) {
    const loadCount = ++this.#loadCount;
    const result = await api.getConversation(this.id, this.#etag).catch((error) => error);
    if (this.#isClosed || loadCount !== this.#loadCount || !result) return;
    if (isAfterTurn) this.#setBusy(false);
    if (result instanceof Error) return this.#showLoadError(result);
    this.#etag = result.etag;
    composer.discardSentDraft(result.items);
    if (result.items.some((item) => item.request_key && item.request_key === this.#failedRequest?.key)) {
      this.#failedRequest = null;
    }
    this.#callbacks.onFirstPrompt(result.items[0]);
    if (result.running) return void this.#followTurn();
    updateWithAutoscroll(() => this.#showConversation(result));
    if (isAfterTurn) announceItem(result.items.at(-1));
  }

  #showLoadError(error) {
    this.#etag = null;
    if (error.needsSignIn) return this.#callbacks.onSignInError(error);
    if (error.code === "not_found") {
      this.close();
      setStatus();
      return this.#callbacks.onNotFound();
    }
    if (this.#failedRequest) this.#showError(error, this.#failedRequest.retry);
    else updateWithAutoscroll(() => setStatus(createSpinner("Reconnecting", "No connection. Reconnecting…")));
  }

  #showConversation({ items, unfinished, stopped, failure }) {
    this.#transcript.showItems(items);
    getElement("empty").hidden = items.length > 0;
    let retry = () => this.#startTurn({});
    if (this.#sentMessage && !items.some((item) => item.request_key === this.#sentMessage.key)) {
      composer.restoreMessage(this.#sentMessage);
      retry = composer.submitDraft;
    }
    this.#sentMessage = null;
    if (this.#failedRequest) {
      this.#showError(this.#failedRequest.error, this.#failedRequest.retry);
    } else if (failure) {
      this.#showError(failure, retry);
    } else if (unfinished) {
      setStatus(createNotice("status", stopped ? "Stopped." : "This answer is not finished.", "Continue", retry));
    } else {
      setStatus();
    }
  }

  #showError({ message, code }, retry) {
    if (this.#isClosed) return;
    let notice = createNotice("alert", message, "Try again", retry);
    if (["already_decided", "conflict", "role_required"].includes(code)) {
      this.#failedRequest = null; // the conversation on the screen is current, so there is nothing to retry
      notice = createNotice("status", message);
    } else if (["context_length_exceeded", "content_filter", "invalid_file"].includes(code)) {
      notice = createNotice("alert", message);
    }
    updateWithAutoscroll(() => setStatus(notice));
  }
}

function announceItem(item) {
  let text = "";
  if (item?.kind === "answer") text = item.text;
  else if (item?.approval && !item.approver) text = `${item.name} needs your approval.`;
  getElement("announcer").textContent = text;
}
