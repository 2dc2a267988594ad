"use strict";
// Sends decisions, presses the control that a key stands for, and runs the page viewer. The server draws all else.

const find = (selector) => document.querySelector(selector);

function say(text, { failed = false, retry = null } = {}) {
  const bar = find("#message");
  bar.hidden = false;
  bar.classList.toggle("failed", failed);
  bar.querySelector("span").textContent = text;
  find("#retry").hidden = !retry;
  find("#retry").onclick = retry;
}

async function ask(address, options) {
  const response = await fetch(address, options).catch(() => {
    throw new Error("The review has ended. Start `writerid-fast review` again, and open its new address.");
  });
  const text = await response.text();
  if (response.ok) return text;
  throw new Error(new DOMParser().parseFromString(text, "text/html").querySelector("#error")?.textContent ?? text);
}

let isSaving = false;

// A decision that fails stays in its form, and can be sent again as it is.
async function decide(address, body) {
  if (isSaving) return;
  isSaving = true;
  try {
    sessionStorage.saved = await ask(address, { method: "POST", body });
    location.reload();
  } catch (error) {
    isSaving = false;
    say(`Not saved: ${error.message}`, { failed: true, retry: () => decide(address, body) });
  }
}

addEventListener("submit", (event) => {
  if (event.target.method !== "post") return;
  event.preventDefault();
  decide(event.target.action, new URLSearchParams(new FormData(event.target, event.submitter)));
});

addEventListener("keydown", (event) => {
  if (event.key === "Escape") event.target.blur();
  const isTyping = event.target.matches("input:not([type=checkbox]), textarea, select");
  if (isTyping || event.ctrlKey || event.metaKey || event.altKey || event.repeat) return;
  const control = find(`[data-key~="${CSS.escape(event.key)}" i]`);
  if (!control) return;
  event.preventDefault();
  control.matches("input[type=text], textarea") ? control.focus() : control.click();
});

if (sessionStorage.saved) say(sessionStorage.saved);
delete sessionStorage.saved;

// The viewer is a scrolling frame around an SVG picture whose units are the page's pixels.
const frame = find("#frame"), sheet = find("#sheet"), rectangle = find("#rectangle"), answers = find("#answers");
let latestQuestion = 0;

async function choose(box) {
  const question = ++latestQuestion, { page, subject } = answers.dataset;
  const query = new URLSearchParams(box ? { name: page, box } : { name: subject });
  outline(box ? box.split(",") : [0, 0, 0, 0]);
  history.replaceState(null, "", `page?${query}`);
  answers.ariaBusy = true;
  try {
    const html = await ask(`matches?${query}`);
    if (question === latestQuestion) answers.innerHTML = html;
  } catch (error) {
    if (question !== latestQuestion) return;
    answers.textContent = "";
    say(error.message, { failed: true });
  }
  if (question === latestQuestion) answers.ariaBusy = false;  // An earlier question may be answered later.
}

function outline(box) {
  ["x", "y", "width", "height"].forEach((side, index) => rectangle?.setAttribute(side, box[index]));
}

function onPage({ clientX, clientY }) {
  const { x, y } = new DOMPoint(clientX, clientY).matrixTransform(sheet.getScreenCTM().inverse());
  const { width, height } = sheet.viewBox.baseVal;
  return [Math.round(Math.min(Math.max(x, 0), width)), Math.round(Math.min(Math.max(y, 0), height))];
}

// Keeps the point under the pointer, or else the frame's middle, where it is.
function zoom(factor, pointer) {
  const view = frame.getBoundingClientRect(), before = sheet.getBoundingClientRect();
  const { clientX = view.x + view.width / 2, clientY = view.y + view.height / 2 } = pointer ?? {};
  const whole = Math.min(view.width, (view.height * before.width) / before.height) - 2;
  sheet.style.width = `${Math.min(Math.max(before.width * factor, whole), 30 * whole)}px`;
  const after = sheet.getBoundingClientRect(), grown = after.width / before.width;
  frame.scrollBy(after.x + (clientX - before.x) * grown - clientX, after.y + (clientY - before.y) * grown - clientY);
}

addEventListener("click", ({ target }) => {
  const { box, zoom: factor } = target.closest("button")?.dataset ?? {};
  if (box !== undefined && answers) choose(box);
  if (factor) zoom(Number(factor));
});

if (answers) choose(answers.dataset.box);

if (sheet) {
  zoom(0);
  find("#show-ink").onchange = () => find("#ink").setAttribute("href", find("#ink").dataset.address);
  frame.addEventListener("wheel", (event) => {
    if (!event.ctrlKey) return;  // A pinch on a touchpad arrives with this key too.
    event.preventDefault();
    zoom(1.004 ** -Math.min(Math.max(event.deltaY, -60), 60), event);
  });
  sheet.onpointerdown = (down) => {
    if (down.button || !answers) return;
    const [left, top] = onPage(down);
    const boxTo = (event) => {
      const [x, y] = onPage(event);
      return [Math.min(x, left), Math.min(y, top), Math.abs(x - left), Math.abs(y - top)];
    };
    sheet.setPointerCapture(down.pointerId);
    sheet.onpointermove = (event) => outline(boxTo(event));
    sheet.onpointerup = (event) => {
      sheet.onpointermove = sheet.onpointerup = null;
      const box = boxTo(event), isClick = Math.hypot(event.clientX - down.clientX, event.clientY - down.clientY) < 6;
      choose(isClick || !box[2] || !box[3] ? "" : box.join());
    };
  };
}
