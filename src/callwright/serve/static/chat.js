// The page's entry point: signing in, and the screen that the URL's fragment names.
import * as api from "./api.js";
import * as composer from "./composer.js";
import { ConversationView } from "./conversation.js";
import { createButton, createElement, createNotice, createSpinner, generateId, getElement } from "./dom.js";
import { handleSingleClick, setStatus } from "./dom.js";
import { clearThumbnails } from "./files.js";
import { clearQueue, watchQueue } from "./queue.js";
import * as sidebar from "./sidebar.js";

const MAX_LISTED_TOOLS = 12;

const keyInput = getElement("key");

let session; // the server's settings and the visitor's roles
let conversation; // the open ConversationView
let pageController = new AbortController(); // ends the polling of the current screen

async function loadPage() {
  const signal = closeScreen();
  const parameters = new URLSearchParams(location.hash.slice(1));
  try {
    if (parameters.has("key")) {
      await adoptKey(parameters.get("key"));
      history.replaceState(null, "", "#");
    }
    const firstPage = await api.listConversations();
    if (signal.aborted) return;
    showSession(firstPage);
  } catch (error) {
    if (signal.aborted) return;
    if (!session || error.needsSignIn) return showSignIn(error);
  }
  showScreen("app");
  if (session.roles.length) watchQueue(signal);
  if (parameters.has("approvals") && session.roles.length) showPanel("queue", "Approvals");
  else openConversation(parameters.get("chat"));
}

function closeScreen() {
  conversation?.close();
  conversation = null;
  pageController.abort();
  pageController = new AbortController();
  return pageController.signal;
}

// A link's key replaces the stored one only if the server accepts it.
async function adoptKey(key) {
  if (!/^[!-~]+$/.test(key)) return;
  try {
    if (api.getKey()) await api.listConversations(0, key);
    api.saveKey(key);
  } catch (error) {
    if (!error.needsSignIn) throw error;
  }
}

function showScreen(screenId) {
  for (const id of ["loading", "sign-in", "app"]) getElement(id).hidden = id !== screenId;
}

function showSignIn(error) {
  closeScreen();
  const needsKey = error.code === "invalid_api_key";
  let title = "The chat could not be opened";
  let reason = error.message;
  let buttonLabel = "Try again";
  if (needsKey) {
    title = "Sign in";
    buttonLabel = "Sign in";
    reason = "Open the link that the server printed when it started, or enter its key.";
    if (api.getKey()) reason = `That key was refused. ${reason}`;
  } else if (error.needsSignIn) {
    title = "You are signed out";
    reason = "Sign in again, then come back here. What you wrote is kept.";
  }
  getElement("sign-in-title").textContent = title;
  getElement("sign-in-reason").textContent = reason;
  getElement("sign-in-button").textContent = buttonLabel;
  Object.assign(keyInput, { hidden: !needsKey, required: needsKey, value: "" });
  showScreen("sign-in");
  keyInput.focus();
}

function showSession(firstPage) {
  const isNewOwner = firstPage.owner_digest !== session?.owner_digest;
  if (isNewOwner) clearQueue();
  session = firstPage;
  document.title = session.title;
  getElement("title").textContent = session.title;
  getElement("model").textContent = session.model;
  getElement("queue-link").hidden = !session.roles.length;
  getElement("tools").replaceChildren(...renderToolNames(session.tools));
  getElement("examples").replaceChildren(...session.examples.map(renderExample));
  sidebar.showFirstPage(firstPage, isNewOwner);
}

const renderExample = (text) => createButton(text, "", () => conversation?.sendMessage(composer.createMessage(text)));

function renderToolNames(names) {
  if (!names.length) return [];
  const nodes = names.slice(0, MAX_LISTED_TOOLS).map((name) => createElement("code", "", name));
  if (names.length > MAX_LISTED_TOOLS) nodes.push(`and ${names.length - MAX_LISTED_TOOLS} more`);
  return ["The model can call", ...nodes];
}

// `panelId` is "composer" for a conversation, "queue" or "not-found".
function showPanel(panelId, heading) {
  for (const id of ["composer", "queue", "not-found", "empty", "delete"]) getElement(id).hidden = id !== panelId;
  getElement("heading").textContent = heading;
  getElement("queue-link").ariaCurrent = panelId === "queue" ? "page" : null;
  getElement("log").replaceChildren();
  setStatus();
  clearThumbnails();
  sidebar.selectConversation(null);
}

function openConversation(requestedId) {
  const showNotFound = () => showPanel("not-found", "Not found");
  if (requestedId && !/^[\w-]+$/.test(requestedId)) return showNotFound();
  const id = requestedId || getUnsentId();
  history.replaceState(null, "", `#chat=${id}`);
  showPanel("composer", "");
  setStatus(createSpinner("Loading"));
  sidebar.selectConversation(id);
  composer.openDraft(session, id);
  composer.focusComposer();
  conversation = new ConversationView(id, {
    onFirstPrompt: (item) => showTitle(id, item),
    onTurnEnd: () => api.listConversations().then(sidebar.showFirstPage, () => {}),
    onNotFound: showNotFound,
    onSignInError: showSignIn,
  });
  conversation.open();
}

// "New chat" returns to the same id, and so to its draft, until a message is sent in it.
const getUnsentIdName = () => `callwright-unsent:${location.pathname}:${session.owner_digest}`;

function getUnsentId() {
  if (!sessionStorage.getItem(getUnsentIdName())) sessionStorage.setItem(getUnsentIdName(), generateId());
  return sessionStorage.getItem(getUnsentIdName());
}

// `firstPrompt` is undefined for an empty conversation.
function showTitle(id, firstPrompt) {
  getElement("heading").textContent = firstPrompt ? sidebar.formatTitle(firstPrompt.text) : "New chat";
  getElement("delete").hidden = !firstPrompt;
  if (firstPrompt && id === getUnsentId()) {
    sessionStorage.removeItem(getUnsentIdName());
    sidebar.addConversation(id, firstPrompt.text);
  }
}

getElement("composer").onsubmit = (event) => {
  event.preventDefault();
  conversation?.sendDraft();
};
handleSingleClick(getElement("stop"), () => conversation?.stopTurn());
getElement("sign-in").onsubmit = (event) => {
  event.preventDefault();
  if (keyInput.value) api.saveKey(keyInput.value.trim());
  loadPage();
};
getElement("delete").onclick = async () => {
  const { id } = conversation;
  if (!confirm("Delete this conversation? What its calls did is not undone.")) return;
  try {
    await api.deleteConversation(id);
    composer.discardDraft();
    sidebar.removeConversation(id);
    location.hash = "";
  } catch (error) {
    setStatus(createNotice("alert", error.message, "Close", setStatus));
  }
};
getElement("new").onclick = () => (location.hash = "");
addEventListener("hashchange", loadPage);
loadPage();
