// Builds elements from the server's Markdown tree.
import { createElement, getElement } from "./dom.js";

const ALLOWED_TAGS = new Set(
  "p h1 h2 h3 h4 h5 h6 ul ol li blockquote pre code em strong s br hr table thead tbody tr th td".split(" "),
);

export function renderNodes(nodes) {
  const fragment = new DocumentFragment();
  for (const node of nodes) fragment.append(typeof node === "string" ? node : renderElement(node));
  return fragment;
}

function renderElement(node) {
  const content = renderNodes(node.children);
  if (node.tag === "figure") return renderFigure(node, content);
  if (node.tag === "a") return renderLink(node.href, content);
  if (!ALLOWED_TAGS.has(node.tag)) return content;
  const element = createElement(node.tag, node.align && `align-${node.align}`, content);
  if ("start" in node) element.start = node.start;
  if (node.tag !== "table") return element;
  return Object.assign(createElement("div", "table", element), { tabIndex: 0 }); // it scrolls sideways
}

// The host is the one that the browser parses, so the label cannot disguise where the link leads.
function renderLink(href, content) {
  const url = URL.parse(href);
  if (!["http:", "https:"].includes(url?.protocol)) return content;
  const link = createElement("a", "", content.textContent ? content : url.href);
  Object.assign(link, { href: url.href, target: "_blank", rel: "noopener noreferrer" });
  if (link.textContent === url.href && !url.username && !url.password) return link;
  return createElement("span", "", link, " ", createElement("span", "host", `(${url.host})`));
}

function renderFigure({ call_id: callId, sourced, derivation }, content) {
  if (!sourced) {
    return Object.assign(createElement("mark", "", content), { title: "No result or message supports this figure" });
  }
  if (callId) {
    content = Object.assign(createElement("a", "figure", content), { href: "#", title: "Show where this came from" });
    content.onclick = (event) => {
      event.preventDefault();
      getElement(`call-${callId}`)?.focus();
    };
  }
  if (!derivation) return content;
  return createElement("span", "", content, " ", createElement("span", "derivation", `(= ${derivation})`));
}
