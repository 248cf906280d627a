const byId = (id) => document.getElementById(id);
const count = (n) => n.toLocaleString("en");

// Everything reaches the page as text, never as markup.
function element(tag, text, className = "") {
  return Object.assign(document.createElement(tag), { textContent: text, className });
}

async function post(path, body) {
  const reply = await fetch(path, {
    method: "POST",
    headers: { "Content-Type": "application/json" },
    body: JSON.stringify(body),
  });
  const answer = await reply.json();
  if (!reply.ok) throw new Error(answer.detail ?? "Something went wrong. Please try again.");
  return answer;
}

// The id changes only with the name, so a second click or a retry is the same request.
const newId = () => crypto.getRandomValues(new Uint32Array(4)).join("-");
let requestId = newId();
byId("user").addEventListener("input", () => (requestId = newId()));

byId("buy").addEventListener("submit", async (event) => {
  event.preventDefault();
  const user = byId("user").value;
  byId("receipt").textContent = await post("api/tickets", { requestId, user }).then(
    (ticket) => `Ticket ${ticket.number} is for ${user}.`,
    (error) => error.message,
  );
});

byId("burst").addEventListener("click", async () => {
  byId("burst").disabled = true;
  byId("outcome").textContent = "60 requests are on their way…";
  byId("outcome").textContent = await post("api/burst", {}).then(
    (b) => `${b.requests} requests to ${b.instances} instances gave ${b.tickets} tickets; ${b.refused} refused.`,
    (error) => error.message,
  );
  byId("burst").disabled = false;
});

function showInstances(id, names, className) {
  const chips = names.map((name) => element("span", name, `chip ${className}`));
  byId(id).replaceChildren(...(chips.length ? chips : [element("span", "nobody", "nobody")]));
}

function show(desk) {
  byId("stock").textContent = `${count(desk.sold)} of ${count(desk.seats)} seats sold`;
  Object.assign(byId("meter"), { max: desk.seats, value: desk.sold });
  showInstances("holder", desk.holders, "holding");
  showInstances("queue", desk.queue, "");
  byId("latest").replaceChildren(
    ...desk.latest.map((ticket) => {
      const item = element("li", "");
      item.append(element("b", `No. ${ticket.number}`), element("span", ticket.user));
      return item;
    }),
  );
}

async function watch() {
  try {
    show(await (await fetch("api/desk")).json());
  } catch {
    byId("stock").textContent = "This instance is not answering.";
  }
  setTimeout(watch, 250);
}
watch();
