// Attached photos and PDFs. A preview is drawn on a canvas, so the content security policy needs no blob: source.
import * as api from "./api.js";
import { createButton, createElement } from "./dom.js";

const THUMBNAIL_PIXELS = 160;
const REVOKE_DELAY_MILLISECONDS = 60_000;

const thumbnailsByPath = new Map(); // of the open conversation

export const clearThumbnails = () => thumbnailsByPath.clear();

export function createThumbnail(blobPromise) {
  const canvas = Object.assign(createElement("canvas"), { ariaHidden: "true" });
  const drawImage = async () => {
    const image = await createImageBitmap(await blobPromise, { resizeWidth: THUMBNAIL_PIXELS, resizeQuality: "high" });
    Object.assign(canvas, { width: image.width, height: image.height });
    canvas.getContext("2d").drawImage(image, 0, 0);
  };
  drawImage().catch(() => (canvas.hidden = true));
  return canvas;
}

// A prompt has no `position` until it is read from the store.
export function renderStoredFiles({ files, position }, conversationId) {
  if (!files.length) return null;
  const listItems = files.map((file, index) => {
    const path = `${position}/${index}`;
    const name = file.name || (file.is_image ? "Photo" : "PDF");
    const button = createButton(createElement("span", "", name), "file", () => downloadFile(conversationId, path, name));
    button.disabled = position === undefined;
    if (file.is_image && !button.disabled) {
      if (!thumbnailsByPath.has(path)) thumbnailsByPath.set(path, createThumbnail(api.getFile(conversationId, path)));
      button.prepend(thumbnailsByPath.get(path));
    }
    return createElement("li", "", button);
  });
  return createElement("ul", "files", ...listItems);
}

async function downloadFile(conversationId, path, name) {
  const url = URL.createObjectURL(await api.getFile(conversationId, path));
  Object.assign(createElement("a"), { href: url, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(url), REVOKE_DELAY_MILLISECONDS);
}

export function encodeFile(file) {
  const { promise, resolve, reject } = Promise.withResolvers();
  const reader = new FileReader();
  reader.onload = () => resolve({ name: file.name, media_type: file.type, data: reader.result.split(",").at(-1) });
  reader.onerror = () => reject(new api.ApiError(`${file.name} could not be read. Attach it again.`, "invalid_file"));
  reader.readAsDataURL(file);
  return promise;
}
