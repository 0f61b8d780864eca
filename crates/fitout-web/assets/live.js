// @ts-check
// Keeps a page current. The server renders it; this only fetches it again, and changes what differs.

/** The server sends an event at least every five seconds. */
const SILENCE_MILLIS = 12_000;
const RETRY_MILLIS = 1_000;
const TYPING_MILLIS = 150;

const base = new URL(".", location.href).href;
const channel = new BroadcastChannel(base);
const offline = /** @type {HTMLElement} */ (document.getElementById("offline"));
let isLoading = false;
let isDue = false;
let watchdog = 0;
let typing = 0;
let shownAt = new Date();

/**
 * Makes `old` like `fresh`. Nodes that stay keep their focus, their scroll position and what was typed.
 * @param {Node} old
 * @param {Node} fresh
 */
function morph(old, fresh) {
  if (old.isEqualNode(fresh)) return;
  if (old.nodeName !== fresh.nodeName || !(old instanceof Element && fresh instanceof Element)) {
    old.parentNode?.replaceChild(fresh, old);
    return;
  }
  for (const name of old.getAttributeNames()) {
    if (!fresh.hasAttribute(name) && name !== "open") old.removeAttribute(name);
  }
  for (const { name, value } of fresh.attributes) {
    if (old.getAttribute(name) !== value) old.setAttribute(name, value);
  }
  const [olds, freshes] = [[...old.childNodes], [...fresh.childNodes]];
  freshes.forEach((child, index) => (index < olds.length ? morph(olds[index], child) : old.append(child)));
  olds.slice(freshes.length).forEach((child) => child.remove());
}

/** @param {Document} fresh */
function show(fresh) {
  const [old, page] = [document, fresh].map((it) => it.getElementById("page"));
  if (!old || !page) throw new Error("not a page");
  const focused = document.activeElement;
  const [href, name] = ["href", "data-name"].map((key) => focused?.getAttribute(key));
  morph(old, page);
  document.title = fresh.title;
  // Rows move as their status changes, and the focus goes along.
  const [key, value] = name ? ["data-name", name] : ["href", href];
  if (value && old.contains(focused) !== (focused?.getAttribute(key) === value)) {
    const moved = old.querySelector(`a[${key}="${CSS.escape(value)}"]`);
    if (moved instanceof HTMLElement || moved instanceof SVGElement) moved.focus({ preventScroll: true });
  }
}

/** @param {string | null} reason why the page is no longer current */
function setOffline(reason) {
  const text = reason ? `Stale: this is how things stood at ${shownAt.toLocaleTimeString()}. ${reason}` : "";
  if (offline.textContent !== text) offline.textContent = text;
  offline.hidden = !reason;
}

/** @returns {Promise<void>} */
async function refresh() {
  isDue = true;
  if (isLoading || document.hidden) return;
  isLoading = true;
  while (isDue) {
    isDue = false;
    const address = location.href;
    try {
      const answer = await fetch(address, { signal: AbortSignal.timeout(SILENCE_MILLIS) });
      if (answer.status === 403) {
        setOffline("fitout ui was started again: open the link that it has printed.");
        continue;
      }
      const text = await answer.text();
      if (address === location.href) show(new DOMParser().parseFromString(text, "text/html"));
      shownAt = new Date();
      setOffline(null);
    } catch {
      setOffline("fitout ui does not answer. This page reconnects by itself.");
    }
  }
  isLoading = false;
}

/** @returns {void} */
function look() {
  clearTimeout(watchdog);
  watchdog = setTimeout(look, SILENCE_MILLIS);
  refresh();
}

/** @returns {void} */
function listen() {
  const events = new EventSource("events");
  const tell = () => {
    channel.postMessage("look");
    look();
  };
  events.onmessage = tell;
  events.onerror = () => {
    events.close();
    tell();
    setTimeout(listen, RETRY_MILLIS);
  };
}

/**
 * @param {string} address
 * @param {boolean} isStep whether Back is to return from it
 */
function go(address, isStep) {
  history[isStep ? "pushState" : "replaceState"](null, "", address);
  refresh().then(() => document.getElementById(location.hash.slice(1))?.scrollIntoView());
}

/** @param {HTMLFormElement} form */
function submit(form) {
  const address = new URL(form.action);
  for (const [key, value] of new FormData(form)) {
    if (value) address.searchParams.set(key, String(value));
  }
  go(address.href, false);
}

// A browser opens six connections to a server at most, so one page listens for all.
navigator.locks.request(base, () => new Promise(listen));
channel.onmessage = look;
look();

document.addEventListener("visibilitychange", look);
addEventListener("popstate", () => refresh().then(() => [...document.forms].forEach((form) => form.reset())));
document.addEventListener("click", (event) => {
  const link = event.target instanceof Element && event.target.closest("a[data-stay]");
  if (!link || event.ctrlKey || event.metaKey || event.shiftKey || event.altKey) return;
  event.preventDefault();
  go(link.getAttribute("href") ?? "", true);
});
document.addEventListener("keydown", (event) => {
  const close = document.querySelector("a.close");
  if (event.key === "Escape" && close instanceof HTMLElement) close.click();
});
document.addEventListener("submit", (event) => {
  event.preventDefault();
  submit(/** @type {HTMLFormElement} */ (event.target));
});
document.addEventListener("input", (event) => {
  const form = event.target instanceof Element && event.target.closest("form");
  clearTimeout(typing);
  if (form) typing = setTimeout(() => submit(form), TYPING_MILLIS);
});
