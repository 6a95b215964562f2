// Conveniences only: every page also works without this script.

// Long enough to spare the server, short enough to read as a stream.
const refreshGap = 250;
const pollGap = 1500;

const sleep = (milliseconds) => new Promise((done) => setTimeout(done, milliseconds));
const moments = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "medium" });

function enhance(root) {
  for (const time of root.querySelectorAll("time")) {
    time.title = time.textContent;
    time.textContent = moments.format(new Date(time.dateTime));
  }
  for (const button of root.querySelectorAll("[data-copy]")) {
    button.hidden = !navigator.clipboard;
    button.addEventListener("click", async () => {
      await navigator.clipboard.writeText(button.previousElementSibling.textContent);
      button.textContent = "Copied";
      await sleep(2000);
      button.textContent = "Copy";
    });
  }
}

// A live region is replaced when its key changes or, lacking one, its content.
const version = (region) => region.dataset.live || region.innerHTML;
const shown = new Map([...document.querySelectorAll("[data-live]")].map((region) => [region.id, version(region)]));

// refresh reads the page again. It reports whether that is worth repeating.
async function refresh() {
  const source = document.querySelector("[data-source]")?.dataset.source;
  if (!source) return false;
  try {
    const reply = await fetch(source);
    if (!reply.ok || reply.redirected) return reply.status >= 500 || reply.status === 429;
    const page = new DOMParser().parseFromString(await reply.text(), "text/html");
    for (const fresh of page.querySelectorAll("[data-live]")) {
      if (shown.get(fresh.id) === version(fresh)) continue;
      shown.set(fresh.id, version(fresh));
      const region = document.getElementById(fresh.id);
      region.replaceChildren(...fresh.childNodes);
      enhance(region);
    }
  } catch {
    await sleep(pollGap); // the registry is out of reach for now
  }
  return document.querySelector("[data-source]") !== null;
}

async function poll() {
  do await sleep(pollGap);
  while (document.hidden || (await refresh()));
}

// watch refreshes the page whenever the server says that it has changed. A
// hidden tab lets go of its stream, as browsers allow few to one HTTP/1 server.
function watch(address) {
  let changes;
  let stale = false;
  let busy = false;
  const stop = () => {
    changes?.close();
    document.removeEventListener("visibilitychange", connect);
  };
  async function catchUp() {
    stale = true;
    if (busy) return;
    busy = true;
    while (stale) {
      stale = false;
      if (!(await refresh())) return stop();
      await sleep(refreshGap);
    }
    busy = false;
  }
  function connect() {
    changes?.close();
    if (document.hidden) return;
    changes = new EventSource(address);
    changes.onmessage = catchUp;
    changes.onerror = () => {
      if (changes.readyState !== EventSource.CLOSED) return; // it connects again by itself
      stop();
      poll();
    };
  }
  document.addEventListener("visibilitychange", connect);
  connect();
}

enhance(document);
const narrow = matchMedia("(max-width: 56rem)");
narrow.onchange = () => document.querySelectorAll("[data-fold]").forEach((details) => (details.open = !narrow.matches));
narrow.onchange();
const watched = document.querySelector("[data-watch]");
if (watched) watch(watched.dataset.watch);
else if (document.querySelector("[data-poll]")) poll();
