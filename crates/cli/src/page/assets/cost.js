// What each call cost and why, and the list of the dearest.

const DEAREST = 10;
const PARTS = ["cached", "fresh", "output"];

const isRecorded = data.calls.some((call) => call.spent);

/** What a call is ranked and drawn by: its recorded usage, unless the run has none at all. */
const chargeOf = (call) => (isRecorded ? call.spent : call.computed);
const totalOf = (charge) => PARTS.reduce((sum, part) => sum + (charge?.amounts?.[part] ?? 0), 0);

/** Dollars, or where no model has a price, the input tokens that would cost as much. */
function amountText(amount) {
  if (!data.is_money) return grouped(Math.round(amount));
  const digits = amount > 0 && amount < 0.1 ? 4 : 2;
  return `$${amount.toLocaleString("en-US", { minimumFractionDigits: digits, maximumFractionDigits: digits })}`;
}

function durationText(seconds) {
  if (seconds < 120) return `${seconds} s`;
  if (seconds < 2 * 3600) return `${Math.round(seconds / 60)} min`;
  return seconds < 48 * 3600 ? `${Math.round(seconds / 3600)} h` : `${Math.round(seconds / 86400)} days`;
}

function timeText(milliseconds) {
  const date = new Date(milliseconds ?? NaN);
  return Number.isNaN(date.getTime()) ? "" : `${date.toISOString().slice(0, -5).replace("T", " ")} UTC`;
}

/** For each cause of a miss, a few words for the list, and a clause for the call's own line. */
const CAUSES = {
  other_model: ["other model", () => "the model changed"],
  compaction: ["compaction", () => "the agent had replaced its history with a summary"],
  expired: ["cache expired", ({ pause }) => `it had expired in a pause of ${durationText(pause)}`],
  fold: ["fold", () => "the fold changed the start of the prompt"],
  too_short: ["too short to cache", () => "the provider caches nothing so short"],
  shortened: ["history cut", () => "part of the history had been dropped"],
  never_cached: ["no caching", () => "the provider reported no cached tokens for any call"],
  rewritten: ["prompt changed", () => "an earlier part of the prompt changed"],
  unknown: [
    "cache missed",
    ({ pause }) => `the prompt changed or the provider dropped it${pause === null ? "" : `, ${durationText(pause)} after the call before`}`,
  ],
};

/** The main reason for a call's cost, in a few words. */
function reasonOf(call) {
  const { amounts, tokens, miss } = chargeOf(call);
  const largest = PARTS.reduce((best, part) => (amounts[part] > amounts[best] ? part : best));
  if (largest === "output") return "long reply";
  if (largest === "cached") return "long prompt";
  if (call.previous === null) return "first call";
  return miss && 2 * miss.tokens > tokens.fresh ? CAUSES[miss.cause][0] : "new input";
}

function chargeLine(name, call, { amounts, tokens, miss }) {
  const unit = data.is_money ? "" : " input tokens";
  const total = amounts ? amountText(totalOf({ amounts })) + unit : "no price";
  const parts = PARTS.map((part) => {
    const words = amounts ? `${amountText(amounts[part])} for ${grouped(tokens[part])}` : grouped(tokens[part]);
    return element("span", "part", element("i", `key ${part}`), `${words} ${part}`);
  });
  const why = miss ? `The cache missed ${counted(miss.tokens, "token")}: ${CAUSES[miss.cause][1](call)}.` : "";
  return [element("dt", "", name), element("dd", "", element("b", "", total), ...parts, why && element("span", "miss", why))];
}

function showCallCost(index) {
  const call = data.calls[index];
  const pause = call.pause === null ? "" : `, ${durationText(call.pause)} after call ${grouped(call.previous + 1)}`;
  byId("call-time").textContent = timeText(call.time) && timeText(call.time) + pause;
  byId("call-cost").replaceChildren(
    ...(call.spent ? chargeLine("As recorded", call, call.spent) : []),
    ...chargeLine("As shown here", call, call.computed),
  );
  for (const button of byId("dearest").querySelectorAll("button")) {
    button.ariaCurrent = Number(button.dataset.call) === index;
  }
}

function showDearest(onPick) {
  const costs = data.calls.map((call, index) => ({ call, index, cost: totalOf(chargeOf(call)) }));
  const whole = costs.reduce((sum, { cost }) => sum + cost, 0);
  const dearest = costs.filter(({ cost }) => cost > 0).sort((one, other) => other.cost - one.cost).slice(0, DEAREST);
  const line = ({ call, index, cost }) => {
    const cells = { number: `Call ${grouped(index + 1)}`, reason: reasonOf(call), amount: amountText(cost) };
    const button = element("button", "", ...Object.entries(cells).map(([name, text]) => element("span", name, text)));
    button.dataset.call = index;
    button.addEventListener("click", () => onPick(index));
    return element("li", "", button);
  };
  byId("dearest").replaceChildren(...dearest.map(line));
  const share = Math.round((100 * dearest.reduce((sum, { cost }) => sum + cost, 0)) / whole);
  byId("dearest-share").textContent = whole > 0 ? `${share}% of ${amountText(whole)}` : "";
}
