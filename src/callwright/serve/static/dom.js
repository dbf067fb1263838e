// DOM helpers. Text is only inserted as text nodes, never parsed as HTML.

export const getElement = (id) => document.getElementById(id);

export function createElement(tag, className, ...children) {
  const node = document.createElement(tag);
  if (className) node.className = className;
  for (const child of children) if (child) node.append(child);
  return node;
}

// The second click of a double click is ignored, since the first may have put this button under the pointer.
export function handleSingleClick(button, onClick) {
  button.onclick = (event) => (event.detail > 1 ? event.preventDefault() : onClick());
  return button;
}

export function createButton(label, className, onClick) {
  return handleSingleClick(Object.assign(createElement("button", className, label), { type: "button" }), onClick);
}

export function createSpinner(label, note) {
  const dots = createElement("span", "dots", ...Array.from({ length: 3 }, () => createElement("i")));
  const spinner = createElement("div", "waiting", dots, note && createElement("span", "aside", note));
  return Object.assign(spinner, { ariaLabel: label, role: "status" });
}

export function createNotice(role, text, buttonLabel, onClick) {
  const button = buttonLabel && createButton(buttonLabel, "", onClick);
  const notice = createElement("div", "notice", createElement("span", "", text), button);
  notice.classList.toggle("failure", role === "alert");
  return Object.assign(notice, { role });
}

export const setStatus = (node) => getElement("status").replaceChildren(node || "");

export function generateId() {
  return Array.from(crypto.getRandomValues(new BigUint64Array(2)), (part) => part.toString(36)).join("");
}

// Resolve after `milliseconds`, or as soon as `signal` aborts.
export function sleep(milliseconds, signal) {
  const { promise, resolve } = Promise.withResolvers();
  if (signal.aborted) resolve();
  const timer = setTimeout(resolve, milliseconds);
  signal.addEventListener("abort", resolve);
  return promise.finally(() => {
    clearTimeout(timer);
    signal.removeEventListener("abort", resolve);
  });
}
