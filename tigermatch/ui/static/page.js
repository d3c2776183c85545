// Every page is made by the server. This only spares reloads, as the markup asks:
//   data-live           the form is sent in the background, and the page is renewed in place
//   data-live="change"  also whenever one of its controls changes
//   data-live="input"   a search, which renews only #found as one types
//   data-leaves         these buttons of such a form lead to another page
//   data-load           the element's content comes from this address
//   data-poll           the element is renewed until the server leads elsewhere
//   data-limit          the largest file that may be chosen, in bytes

let queue = Promise.resolve(); // changes go one at a time, in the order in which they were made
let latestSearch = 0;
let waiting = 0;

// The page counts as busy, for a screen reader too, until all such work has ended.
async function whileBusy(work) {
  const main = document.querySelector("main");
  waiting += 1;
  main.ariaBusy = "true";
  await work.catch(sayUnreachable);
  if (--waiting === 0) main.ariaBusy = "false";
}

async function fetchPage(address, options) {
  const reply = await fetch(address, options);
  const page = new DOMParser().parseFromString(await reply.text(), "text/html");
  return { reply, page };
}

function sayUnreachable() {
  const message = document.querySelector("#unreachable") ?? document.createElement("p");
  Object.assign(message, { id: "unreachable", className: "message fault", role: "alert" });
  message.textContent = "tigermatch does not answer. Start it again, and use the address that it prints.";
  document.querySelector("main").prepend(message);
  message.scrollIntoView();
}

// Replaces only what differs, so that the focus, open lists and half-typed text stay as they are.
function renew(old, fresh) {
  if (old.isEqualNode(fresh) || (old.id && old.id === fresh.id && old.dataset.load)) return;
  if (old.nodeName !== fresh.nodeName || old.nodeType !== Node.ELEMENT_NODE || old.id !== fresh.id) {
    return old.replaceWith(fresh);
  }
  const [ours, theirs] = [[...old.childNodes], [...fresh.childNodes]];
  if (old.matches("select, input") || old.querySelector(":scope > label > [type=radio]")) {
    const showsTheSame = old.value === fresh.value && old.checked === fresh.checked;
    if (old !== document.activeElement || !showsTheSame) return old.replaceWith(fresh);
  }
  if (old.matches("details")) fresh.open = old.open;
  for (const { name } of [...old.attributes]) if (!fresh.hasAttribute(name)) old.removeAttribute(name);
  for (const { name, value } of fresh.attributes) old.setAttribute(name, value);
  if (ours.length !== theirs.length) return old.replaceChildren(...theirs);
  ours.forEach((child, k) => renew(child, theirs[k]));
}

async function send(address, body, anchor, list) {
  const { reply, page } = await fetchPage(address, { method: "POST", body });
  if (!reply.ok || reply.url !== location.href.split("#")[0]) return location.assign(reply.url);
  const focused = document.activeElement.id;
  if (list) list.open = false;
  for (const part of ["header", "#messages", "#content"]) {
    renew(document.querySelector(part), page.querySelector(part));
  }
  if (document.activeElement === document.body || document.activeElement.closest("details:not([open])")) {
    const target = [focused, anchor, "main"].map((id) => document.getElementById(id)).find(Boolean);
    target.focus({ preventScroll: true });
  }
  load();
}

function submit(form, button) {
  const address = button?.hasAttribute("formaction") ? button.formAction : form.action;
  const [body, anchor] = [new FormData(form, button), form.closest("[tabindex]").id];
  queue = whileBusy(queue.then(() => send(address, body, anchor, form.closest("details"))));
}

async function search(form) {
  const [number, address] = [++latestSearch, `${location.pathname}?${new URLSearchParams(new FormData(form))}`];
  await new Promise((resolve) => setTimeout(resolve, 120));
  if (number !== latestSearch) return;
  const { page } = await fetchPage(address);
  if (number !== latestSearch) return;
  if (!page.querySelector("#found")) return location.assign(address);
  document.querySelector("#found").replaceWith(page.querySelector("#found"));
  history.replaceState(null, "", address);
}

function load() {
  for (const element of document.querySelectorAll("[data-load]")) {
    const turn = (element.turn = (element.turn ?? 0) + 1);
    element.ariaBusy = "true";
    fetchPage(element.dataset.load).then(({ reply, page }) => {
      if (turn !== element.turn || reply.redirected) return;
      element.replaceChildren(...(page.querySelector("#content") ?? page.body).childNodes);
      element.ariaBusy = "false";
    }, sayUnreachable);
  }
}

async function poll(element) {
  for (;;) {
    const reply = await fetch(`${location.pathname}?poll`);
    if (reply.status !== 200) return location.replace(location.pathname);
    const page = new DOMParser().parseFromString(await reply.text(), "text/html");
    renew(element, page.getElementById(element.id));
  }
}

document.addEventListener("submit", (event) => {
  const [form, button] = [event.target, event.submitter];
  if (form.dataset.live === undefined || button?.closest("[data-leaves]")) return;
  event.preventDefault();
  if (form.dataset.live === "input") whileBusy(search(form));
  else submit(form, button);
});

document.addEventListener("input", ({ target }) => {
  if (target.form?.dataset.live === "input") whileBusy(search(target.form));
});

document.addEventListener("change", ({ target }) => {
  if (target.dataset.limit) {
    const limit = Number(target.dataset.limit);
    const tooLarge = target.files[0]?.size > limit;
    target.setCustomValidity(tooLarge ? `Choose a file of at most ${limit / 1e6} MB.` : "");
    target.reportValidity();
  }
  if (target.form?.dataset.live === "change" && target.form.reportValidity()) submit(target.form);
});

load();
document.querySelectorAll("[data-poll]").forEach((element) => poll(element).catch(sayUnreachable));
