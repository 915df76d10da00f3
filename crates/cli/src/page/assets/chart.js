// The chart of prompt sizes, above that of costs. Each series is one path, so it is as quick at any number of calls.

const MARGIN = { top: 16, right: 16, bottom: 24, left: 52 };

// The costs take this share of the height, and their heading stands in the gap above them.
const COSTS = { share: 0.3, gap: 24 };

// Sending everything can be a hundred times the budget, which would flatten the bars.
const MAX_HEADROOM = 3;

/** Round values from 0 up to `max`, about `count` of them. */
function ticks(max, count) {
  const power = 10 ** Math.floor(Math.log10(Math.max(1, max / count)));
  const step = [1, 2, 5, 10].map((factor) => factor * power).find((size) => max / size <= count);
  return Array.from({ length: Math.floor(max / step) + 1 }, (_, index) => index * step);
}

class Chart {
  constructor(onPick) {
    this.node = byId("chart");
    this.node.setAttribute("aria-valuemax", data.calls.length);
    this.cursor = shape("rect", { class: "cursor", y: MARGIN.top, rx: 1 });
    this.picked = 0;
    const pickUnder = (event) => event.buttons === 1 && onPick(this.callUnder(event), { replace: event.type === "pointermove" });
    this.node.addEventListener("pointerdown", pickUnder);
    this.node.addEventListener("pointermove", pickUnder);
    this.node.addEventListener("pointermove", (event) => this.showTooltip(this.callUnder(event)));
    this.node.addEventListener("pointerleave", () => (byId("tooltip").hidden = true));
    this.node.addEventListener("keydown", (event) => {
      const index = movedBy(event, this.picked, data.calls.length, ["ArrowLeft", "ArrowRight"]);
      if (index === undefined) return;
      event.preventDefault();
      onPick(index, { replace: event.repeat });
    });
    this.draw();
    new ResizeObserver(() => this.draw()).observe(this.node);
  }

  x(index) {
    return MARGIN.left + index * this.slot;
  }

  y(tokens) {
    return this.floor - (Math.min(tokens, this.max) / this.max) * (this.floor - MARGIN.top);
  }

  callUnder(event) {
    const x = event.clientX - this.node.getBoundingClientRect().left - MARGIN.left;
    return clamp(Math.floor(x / this.slot), 0, data.calls.length - 1);
  }

  draw() {
    const peak = data.totals.peak_tokens;
    const highest = Math.max(peak, data.budget < 2 * peak ? data.budget : 0, 1);
    this.max = 1.04 * clamp(data.everything.peak_tokens, highest, MAX_HEADROOM * highest);
    this.right = this.node.clientWidth - MARGIN.right;
    this.bottom = this.node.clientHeight - MARGIN.bottom;
    this.floor = Math.round(this.bottom * (1 - COSTS.share) - COSTS.gap);
    this.slot = (this.right - MARGIN.left) / data.calls.length;
    byId("budget-key").hidden = !data.budget || data.budget > this.max;
    byId("recorded-key").hidden = !data.recorded;
    byId("plot").replaceChildren(
      ...this.axes(),
      this.bars("cached", (call) => [this.y(0), this.y(call.cached)]),
      this.bars("fresh", (call) => [this.y(call.cached), this.y(call.tokens)]),
      ...this.everything(),
      this.recorded(),
      byId("budget-key").hidden ? "" : this.level("budget", data.budget),
      this.folds(),
      this.costs(),
      this.cursor,
    );
    this.pick(this.picked);
  }

  level(className, tokens) {
    return shape("path", { class: className, d: `M${MARGIN.left} ${Math.round(this.y(tokens)) + 0.5}H${this.right}` });
  }

  axes() {
    const label = (x, y, anchor, text) => shape("text", { x, y, "text-anchor": anchor }, text);
    const levels = ticks(this.max, 5).flatMap((tokens) => [
      this.level("grid", tokens),
      label(MARGIN.left - 8, this.y(tokens) + 4, "end", compact(tokens)),
    ]);
    const numbers = new Set(ticks(data.calls.length, Math.max(2, this.right / 110)).map((tick) => tick || 1));
    return [...levels, ...[...numbers].map((n) => label(this.x(n - 0.5), this.bottom + 16, "middle", grouped(n)))];
  }

  /** `rangeOf` gives the bottom and the top of a call's bar. */
  bars(className, rangeOf, narrowest = 0) {
    const gap = this.slot < 4 ? 0 : Math.max(1, this.slot * 0.15);
    const bar = (call, index) => {
      const [bottom, top] = rangeOf(call);
      return `M${this.x(index) + gap / 2} ${bottom}V${top}h${Math.max(narrowest, this.slot - gap)}V${bottom}z`;
    };
    return shape("path", { class: className, d: data.calls.map(bar).join("") });
  }

  /** A bar for what each call cost. Among thousands, the dearest still get a whole pixel. */
  costs() {
    const top = this.floor + COSTS.gap;
    const dearest = data.calls.reduce((most, call) => Math.max(most, totalOf(chargeOf(call))), 0);
    const y = (amount) => this.bottom - (amount / (dearest || 1)) * (this.bottom - top);
    const upTo = (call, count) => PARTS.slice(0, count).reduce((sum, part) => sum + (chargeOf(call)?.amounts?.[part] ?? 0), 0);
    const bars = PARTS.map((part, index) => this.bars(part, (call) => [y(upTo(call, index)), y(upTo(call, index + 1))], 1));
    const heading = `Cost${isRecorded ? " as recorded" : ""}${data.is_money ? "" : ", in uncached input tokens"}`;
    return shape(
      "g",
      { id: "costs" },
      shape("path", { class: "grid", d: `M${MARGIN.left} ${top + 0.5}H${this.right}` }),
      shape("text", { x: MARGIN.left, y: top - 5 }, heading),
      shape("text", { x: MARGIN.left - 8, y: top + 4, "text-anchor": "end" }, data.is_money ? amountText(dearest) : compact(dearest)),
      ...bars,
    );
  }

  /** The line stops where it leaves the chart, and says where it would have ended. */
  everything() {
    const leaves = data.calls.findIndex((call) => call.everything > this.max);
    const calls = leaves < 0 ? data.calls : data.calls.slice(0, leaves + 1);
    const points = calls.map((call, index) => `${this.x(index + 0.5)},${this.y(call.everything)}`);
    const line = shape("polyline", { class: "everything", points: points.join(" ") });
    if (leaves < 0) return [line];
    const x = this.x(leaves + 0.5);
    const place = { x, y: MARGIN.top - 4, "text-anchor": x > this.right / 2 ? "end" : "start" };
    return [line, shape("text", place, `↑ rises to ${grouped(data.everything.peak_tokens)}`)];
  }

  /** The prompts that a log recorded. The line has a gap wherever it is off the chart. */
  recorded() {
    const tokensOf = (call) => call?.reported?.usage.input_tokens;
    const isDrawn = (call) => data.recorded && tokensOf(call) <= this.max;
    const point = (call, index) => `${isDrawn(data.calls[index - 1]) ? "L" : "M"}${this.x(index + 0.5)} ${this.y(tokensOf(call))}`;
    return shape("path", { class: "recorded", d: data.calls.map((call, index) => (isDrawn(call) ? point(call, index) : "")).join("") });
  }

  folds() {
    const top = (call) => this.y(Math.max(call.tokens, data.calls[call.previous].tokens));
    const pointer = (call, index) => (call.fold ? `M${this.x(index + 0.5)} ${top(call) - 3}l-4.5 -8h9z` : "");
    return shape("path", { class: "fold", d: data.calls.map(pointer).join("") });
  }

  pick(index) {
    this.picked = index;
    const width = Math.max(2, this.slot);
    this.cursor.setAttribute("x", this.x(index + 0.5) - width / 2);
    this.cursor.setAttribute("width", width);
    this.cursor.setAttribute("height", this.bottom - MARGIN.top);
    this.node.setAttribute("aria-valuenow", index + 1);
    this.node.setAttribute("aria-valuetext", `Call ${index + 1}, ${counted(data.calls[index].tokens, "token")}`);
  }

  showTooltip(index) {
    const { tokens, cached, everything, reported } = data.calls[index];
    const charge = chargeOf(data.calls[index]);
    const tooltip = byId("tooltip");
    tooltip.hidden = false;
    tooltip.textContent = [
      `Call ${grouped(index + 1)}: ${counted(tokens, "token")}, ${grouped(cached)} cached`,
      `Sending everything: ${grouped(everything)}`,
      ...(reported ? [`Recorded: ${grouped(reported.usage.input_tokens)}`] : []),
      ...(charge?.amounts ? [`Cost: ${amountText(totalOf(charge))} (${reasonOf(data.calls[index])})`] : []),
    ].join("\n");
    const x = this.x(index + 0.5);
    tooltip.style.left = `${x > this.right / 2 ? x - tooltip.offsetWidth - 12 : x + 12}px`;
  }
}
