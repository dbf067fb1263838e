// The message box. A draft belongs to its conversation, and is kept until the server has the message.
import { createButton, createElement, createNotice, generateId, getElement, setStatus } from "./dom.js";
import { createThumbnail } from "./files.js";

const BASE64_GROWTH = 4 / 3;
const RESERVED_BODY_BYTES = 65_536; // for the text and the JSON around the files

const form = getElement("composer");
const promptInput = getElement("prompt");
const fileInput = getElement("file-input");

const filesByDraftName = new Map(); // files are too large for localStorage
let session;
let draftName;
let requestKey; // unchanged while the draft is, so that sending it again starts no second turn

const getFiles = () => filesByDraftName.get(draftName) ?? [];

export const focusComposer = () => promptInput.focus();
export const submitDraft = () => form.requestSubmit();

export function openDraft(newSession, conversationId) {
  session = newSession;
  draftName = `callwright-draft:${location.pathname}:${session.owner_digest}:${conversationId}`;
  const draft = JSON.parse(localStorage.getItem(draftName)) ?? { text: "", key: generateId() };
  requestKey = draft.key;
  promptInput.value = draft.text;
  renderDraft();
}

// Empty the box and return its message. The stored draft remains until `confirmMessage`.
export function takeMessage() {
  const message = { draftName, text: promptInput.value.trim(), files: getFiles(), key: requestKey };
  if (!message.text && !message.files.length) return null;
  filesByDraftName.delete(draftName);
  promptInput.value = "";
  requestKey = generateId();
  renderDraft();
  return message;
}

export const createMessage = (text) => ({ draftName, text, files: [], key: generateId() });

export function confirmMessage({ draftName: name, key }) {
  if (JSON.parse(localStorage.getItem(name))?.key === key) localStorage.removeItem(name);
}

// Put back a message that the server does not have, before anything that was typed since.
export function restoreMessage(message) {
  const name = message.draftName;
  const laterFiles = filesByDraftName.get(name) ?? [];
  let later = JSON.parse(localStorage.getItem(name));
  if (later?.key === message.key) later = null;
  const draft = { text: message.text, key: message.key };
  if (later) draft.text = `${message.text}\n${later.text}`;
  if (later || laterFiles.length) draft.key = generateId();
  filesByDraftName.set(name, [...message.files, ...laterFiles]);
  storeDraft(name, draft);
  if (name !== draftName) return;
  promptInput.value = draft.text;
  requestKey = draft.key;
  renderDraft();
}

// Clear the draft if it did reach the server, although its response was lost.
export function discardSentDraft(items) {
  if (items.some((item) => item.request_key === requestKey)) confirmMessage(takeMessage() ?? { draftName });
}

export function discardDraft() {
  takeMessage();
  localStorage.removeItem(draftName);
}

function storeDraft(name, draft) {
  try {
    if (draft.text) localStorage.setItem(name, JSON.stringify(draft));
    else localStorage.removeItem(name);
  } catch (error) {
    console.warn("The draft will not survive a reload.", error); // the storage quota is used up
  }
}

function handleEdit() {
  requestKey = generateId();
  storeDraft(draftName, { text: promptInput.value, key: requestKey });
  resizePromptInput();
}

function setFiles(files) {
  filesByDraftName.set(draftName, files);
  handleEdit();
  renderDraft();
}

function attachFiles(files) {
  setStatus(getElement("status").querySelector(":scope > :not(.file-error)"));
  for (const file of files) {
    const message = getAttachmentError(file);
    if (message) {
      const notice = createNotice("alert", message);
      notice.classList.add("file-error");
      getElement("status").append(notice);
      return notice.scrollIntoView();
    }
    setFiles([...getFiles(), file]);
  }
}

function getAttachmentError(file) {
  const maxTotalBytes = (session.max_body_bytes - RESERVED_BODY_BYTES) / BASE64_GROWTH;
  const attachedBytes = getFiles().reduce((total, { size }) => total + size, 0);
  if (!fileInput.accept.split(",").includes(file.type)) return `${file.name} is not a PNG, JPEG, GIF, WebP or PDF file.`;
  if (getFiles().length >= session.max_files) return `A message can have at most ${session.max_files} files.`;
  if (file.size > Math.min(session.max_file_bytes, maxTotalBytes - attachedBytes)) return `${file.name} is too large.`;
  return null;
}

function renderDraft() {
  getElement("attachments").replaceChildren(...getFiles().map(renderAttachment));
  resizePromptInput();
}

function renderAttachment(file) {
  const removeButton = createButton("×", "icon", () => setFiles(getFiles().filter((other) => other !== file)));
  removeButton.ariaLabel = `Remove ${file.name}`;
  const thumbnail = file.type.startsWith("image/") && createThumbnail(file);
  return createElement("li", "", thumbnail, createElement("span", "", file.name), removeButton);
}

function resizePromptInput() {
  promptInput.style.height = "auto";
  promptInput.style.height = `${promptInput.scrollHeight}px`;
}

promptInput.oninput = handleEdit;
promptInput.onkeydown = (event) => {
  if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
  event.preventDefault();
  submitDraft();
};
promptInput.onpaste = (event) => {
  if (!event.clipboardData.getData("text")) attachFiles(event.clipboardData.files);
};
getElement("attach").onclick = () => fileInput.click();
fileInput.onchange = () => {
  attachFiles([...fileInput.files]);
  fileInput.value = "";
  focusComposer();
};
