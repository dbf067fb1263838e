// Requests to the server's API.

const KEY_STORAGE_NAME = `callwright-key:${location.pathname}`;
const STREAM_TIMEOUT_MILLISECONDS = 45_000; // the server sends a heartbeat every 15 seconds

export const getKey = () => localStorage.getItem(KEY_STORAGE_NAME);
export const saveKey = (key) => localStorage.setItem(KEY_STORAGE_NAME, key);

export class ApiError extends Error {
  constructor(message, code, status) {
    super(message);
    this.code = code;
    this.status = status;
  }

  get needsSignIn() {
    return this.status === 401;
  }
}

const createOfflineError = () => new ApiError("The server cannot be reached. Check your connection.", "offline");

async function sendRequest(path, { body, key = getKey(), headers = {}, ...options } = {}) {
  headers["content-type"] = "application/json";
  if (key) headers.authorization = `Bearer ${key}`;
  const response = await fetch(`api/${path}`, { ...options, headers, body: JSON.stringify(body) }).catch(() => {
    throw createOfflineError();
  });
  if (response.ok || response.status === 304) return response;
  const { error } = await response.json().catch(() => ({})); // a proxy's error page is not JSON
  throw new ApiError(error?.message ?? "The server is not available right now.", error?.code, response.status);
}

const readJson = (response) => response.json().catch(() => Promise.reject(createOfflineError()));
const requestJson = async (path, options) => readJson(await sendRequest(path, options));

export const listConversations = (offset = 0, key) => requestJson(`conversations?offset=${offset}`, { key });
export const deleteConversation = (id) => sendRequest(`conversations/${id}`, { method: "DELETE" });
export const stopTurn = (id) => sendRequest(`conversations/${id}/stop`, { method: "POST" });
export const getFile = async (id, path) => (await sendRequest(`conversations/${id}/files/${path}`)).blob();
export const listApprovals = () => requestJson("approvals");
export const decideApproval = (id, body) => requestJson(`approvals/${id}`, { method: "POST", body });

// Return null if the conversation still has `etag`.
export async function getConversation(id, etag) {
  const response = await sendRequest(`conversations/${id}`, { headers: etag ? { "if-none-match": etag } : {} });
  if (response.status === 304) return null;
  return { ...(await readJson(response)), etag: response.headers.get("etag") };
}

// Yield batches of a turn's events. With `turnRequest` the turn is started, and without it a running one is followed.
export async function* streamTurn(id, turnRequest, signal) {
  const watchdog = new AbortController();
  signal = AbortSignal.any([signal, watchdog.signal]);
  let response;
  if (turnRequest) response = await sendRequest(`conversations/${id}`, { method: "POST", body: turnRequest, signal });
  else response = await sendRequest(`conversations/${id}/events`, { signal });
  if (response.status === 204) return;
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  let buffer = "";
  while (true) {
    const timer = setTimeout(() => watchdog.abort(), STREAM_TIMEOUT_MILLISECONDS);
    const { done, value } = await reader
      .read()
      .catch(() => Promise.reject(createOfflineError()))
      .finally(() => clearTimeout(timer));
    if (done) return;
    const events = (buffer + value).split("\n\n");
    buffer = events.pop();
    const payloads = events.filter((event) => event.startsWith("data: "));
    if (payloads.length) yield payloads.map((event) => JSON.parse(event.slice("data: ".length)));
  }
}
