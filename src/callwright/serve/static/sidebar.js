// The list of conversations, which grows by one page at a time.
import * as api from "./api.js";
import { createElement, getElement } from "./dom.js";

let titlesById = new Map(); // latest first
let nextOffset = null;
let currentId;

export const formatTitle = (text) => text || "Attached file";

export function setMenuOpen(isOpen) {
  getElement("app").classList.toggle("menu-open", isOpen);
  getElement("menu").ariaExpanded = isOpen;
  if (isOpen) getElement("new").focus();
}

// Replace the first page, and keep the older ones that were loaded.
export function showFirstPage(page, isNewOwner = false) {
  const keepsOlderPages = !isNewOwner && page.next_offset !== null && titlesById.size > page.conversations.length;
  const olderEntries = keepsOlderPages ? titlesById : [];
  titlesById = new Map([...page.conversations.map(({ id, title }) => [id, title]), ...olderEntries]);
  if (!keepsOlderPages) nextOffset = page.next_offset;
  renderList();
}

export function selectConversation(id) {
  currentId = id;
  renderList();
}

export function addConversation(id, title) {
  if (titlesById.has(id)) return;
  titlesById = new Map([[id, title], ...titlesById]);
  renderList();
}

export function removeConversation(id) {
  titlesById.delete(id);
  if (nextOffset) nextOffset--;
  renderList();
}

function renderList() {
  const listItems = [...titlesById].map(([id, title]) => {
    const link = Object.assign(createElement("a", "", formatTitle(title)), { href: `#chat=${id}` });
    if (id === currentId) link.ariaCurrent = "page";
    return createElement("li", "", link);
  });
  if (!listItems.length) listItems.push(createElement("li", "aside", "No conversations yet."));
  getElement("chats").replaceChildren(...listItems);
  getElement("older").hidden = nextOffset === null;
}

getElement("older").onclick = async ({ target: button }) => {
  try {
    const page = await api.listConversations(nextOffset);
    for (const { id, title } of page.conversations) titlesById.set(id, title);
    nextOffset = page.next_offset;
    button.textContent = "Show older chats";
    renderList();
  } catch {
    button.textContent = "That failed. Try again";
  }
};
getElement("sidebar").onclick = ({ target }) => {
  if (target.closest("a, #new")) setMenuOpen(false);
};
getElement("menu").onclick = () => setMenuOpen(true);
getElement("backdrop").onclick = () => setMenuOpen(false);
addEventListener("keydown", (event) => {
  if (event.key === "Escape") setMenuOpen(false);
});
