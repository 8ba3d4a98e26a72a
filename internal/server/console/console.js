
const byId = (id) => document.getElementById(id);

// The server writes every time, and so must know the viewer's zone.
const zoneCookie = `zone=${Intl.DateTimeFormat().resolvedOptions().timeZone}`, knowsZone = () => document.cookie.split("; ").includes(zoneCookie);
if (!knowsZone()) {
  document.cookie = `${zoneCookie}; path=/; samesite=lax; max-age=31536000`;
  if (knowsZone() && byId("bar")) location.reload();
}

const root = document.documentElement;
root.dataset.theme = localStorage.theme ?? "";
on("click", "#theme", () => {
  const isDark = root.dataset.theme ? root.dataset.theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  localStorage.theme = root.dataset.theme = isDark ? "light" : "dark";
});

document.querySelector(".bar nav [aria-current]")?.scrollIntoView({ block: "nearest", inline: "center" });
on("keydown", "body", (_, event) => {
  if (event.key !== "/" || event.target.matches("input, select") || !byId("bar")) return;
  event.preventDefault();
  document.querySelector("[role=search] [name=q]").select();
});

function go(changes, address = new URL(location)) {
  for (const [key, value] of Object.entries({ offset: "", ...changes })) {
    if (value) address.searchParams.set(key, value);
    else address.searchParams.delete(key);
  }
  location.assign(address);
}

const rangeOf = (...ends) => {
  const [from, to] = ends.map((end) => new Date(end).toISOString().replace(/\.\d+/, ""));
  return { range: "", from, to };
};
on("zoom", ".plot", (_, event) => go(rangeOf(...event.detail)));
on("change", "select[data-key]", (menu) => go({ [menu.dataset.key]: menu.value }));
on("submit", "#range", (form, event) => {
  event.preventDefault();
  go(rangeOf(form.elements.from.value, form.elements.to.value));
});

function fail(text) {
  byId("failure").textContent = text;
  byId("failure").hidden = !text;
}

// Unlike fetch, this reports an upload's progress.
function request(method, path, body, onProgress) {
  return new Promise((resolve, reject) => {
    const xhr = new XMLHttpRequest();
    xhr.open(method, path);
    xhr.responseType = "json";
    xhr.setRequestHeader("X-CSRF-Token", byId("bar").dataset.csrf);
    if (typeof body === "string") xhr.setRequestHeader("Content-Type", "application/json");
    xhr.upload.onprogress = onProgress;
    xhr.onerror = () => reject(new Error("the server did not answer"));
    xhr.onload = () => {
      if (xhr.status === 401) location.reload();
      else if (xhr.status < 300) resolve(xhr.response);
      else reject(new Error(xhr.response?.detail ?? `the server answered ${xhr.status}`));
    };
    xhr.send(body);
  });
}

on("click", "#sign-out", () => request("POST", "/sign-out").then(() => location.assign("/"), (error) => fail(`Signing out failed: ${error.message}.`)));

on("submit", "form[data-method]", async (form, event) => {
  event.preventDefault();
  const body = JSON.parse(form.dataset.body || "{}"), button = form.querySelector("button");
  for (const { name, type, value } of form.elements) {
    if (name === "until") body.until = new Date(Date.now() + value * 3600e3);
    else if (name && value) body[name] = type === "number" ? Number(value) : value;
  }
  button.disabled = true;
  try {
    await request(form.dataset.method, "/api/v1" + form.dataset.path.replace("{name}", encodeURIComponent(body.name)), Object.keys(body).length ? JSON.stringify(body) : null);
    fail("");
    await refresh();
  } catch (error) {
    fail(`${button.textContent} failed: ${error.message}.`);
  }
  button.disabled = false;
});

async function upload(file) {
  if (!file) return;
  if (!("admin" in byId("bar").dataset)) return fail("This token can only read. An administrator's can upload.");
  const [words, bar] = byId("progress").children;
  fail("");
  words.textContent = `Sending ${file.name}`;
  byId("progress").hidden = false;
  try {
    const receipt = await request("POST", `/api/v1/captures?name=${encodeURIComponent(file.name.slice(-200))}`, file, ({ loaded, total }) => {
      bar.value = loaded / (total || 1);
      if (loaded < total) return;
      words.textContent = `Analysing ${file.name}`;
      bar.removeAttribute("value");
    });
    if (!receipt.first) throw new Error("it holds no IP packets");
    sessionStorage.warnings = (receipt.warnings ?? []).join(". ");
    go(rangeOf(receipt.first, Date.parse(receipt.last) + 1000), new URL("/", location));
  } catch (error) {
    fail(`The upload failed: ${error.message}.`);
  }
  byId("progress").hidden = true;
}

on("change", "#capture", (input) => upload(input.files[0]));
for (const type of ["dragover", "dragleave", "drop"]) {
  document.addEventListener(type, (event) => {
    if (!byId("bar") || !event.dataTransfer.types.includes("Files")) return;
    event.preventDefault();
    document.body.classList.toggle("dragging", type === "dragover");
    if (type === "drop") upload(event.dataTransfer.files[0]);
  });
}
if (sessionStorage.warnings && byId("bar")) {
  fail(`Of the capture: ${sessionStorage.warnings}.`);
  sessionStorage.warnings = "";
}

// The new page takes over how its tables were sorted and scrolled, and what had the focus.
async function refresh() {
  const response = await fetch(location, { headers: { Accept: "text/html" } });
  if (response.status === 401) return location.reload();
  const fresh = new DOMParser().parseFromString(await response.text(), "text/html"), old = byId("main");
  if (!fresh.getElementById("main")) throw new Error(`the server answered ${response.status}`);
  const all = (selector) => [...byId("main").querySelectorAll(selector)], focusable = "a, button, select, summary, .plot";
  const orders = all("th:has(.sort)").map((heading) => heading.ariaSort), scrolls = all(".scroll").map((box) => box.scrollLeft), focused = all(focusable).indexOf(document.activeElement);
  old.replaceWith(fresh.getElementById("main"));
  byId("problems").replaceWith(fresh.getElementById("problems"));
  all("th:has(.sort)").forEach((heading, i, now) => now.length === orders.length && orders[i] && sortBy(heading, orders[i]));
  all(".scroll").forEach((box, i) => (box.scrollLeft = scrolls[i]));
  all(focusable)[focused]?.focus({ preventScroll: true });
  if (byId("failure").textContent.startsWith(staleWords)) fail("");
}

const refreshMs = 30e3, staleWords = "This page could not be refreshed, and is out of date";
on("input", "main form input", (input) => input.classList.toggle("edited", input.value !== input.defaultValue));
if (byId("bar") && !new URLSearchParams(location.search).has("to")) {
  setInterval(() => {
    const isBusy = document.querySelector("main :is(.edited, details[open], select:focus, output:not([hidden]))") || !getSelection().isCollapsed;
    if (!document.hidden && !isBusy) refresh().catch((error) => fail(`${staleWords}: ${error.message}.`));
  }, refreshMs);
}
