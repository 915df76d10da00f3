// The figures in words: those of the whole run, and those of one call.

function showHeading() {
  document.title = `${data.title} · Foldback`;
  byId("title").textContent = data.title;
  byId("method").textContent = data.method;
  byId("subtitle").textContent = [
    counted(data.tree.filter((node) => !node.span_id && node.label).length, "turn"),
    counted(stored.filter((entry) => entry.record).length, "record"),
    counted(data.calls.length, "model call"),
    data.policy,
  ].join(" · ");
  if (data.calls.length === 0) return;

  const { totals, recorded } = data;
  const baseline = data.agent ?? data.everything;
  const total = (className, name, value, beside) =>
    element("div", className, element("dt", "", name), element("dd", "", value, element("small", "", beside)));
  if (recorded) {
    const cached = Math.round((100 * recorded.cache_read_tokens) / recorded.input_tokens);
    const beside = `in, ${cached}% cached; ${compact(recorded.output_tokens)} out`;
    byId("totals").append(total("recorded", data.calls[0].history ? "The provider reported" : "The log recorded", compact(recorded.input_tokens), beside));
  }
  byId("totals").append(
    total("", "Peak prompt", compact(totals.peak_tokens), `vs ${compact(baseline.peak_tokens)}`),
    total("", "Prompt tokens", compact(totals.total_tokens), `vs ${compact(baseline.total_tokens)}`),
  );
  if (data.cost_ratio === null) return;
  const ratio = data.cost_ratio.toFixed(2);
  const verdict = ratio < 1 ? "saving" : ratio > 1 ? "loss" : "";
  byId("totals").append(total(`cost ${verdict}`, "Computed cost", `${ratio}×`, data.agent ? "vs what the agent sent" : "vs sending everything"));
}

function showCallSummary(index, prompt) {
  const { tokens, cached, fold, previous, reported, reply, remark } = data.calls[index];
  const strong = (text) => element("b", "", text);
  const span = spanOf(data.entries[reply]);
  const left = prompt.dropped.length > 0 ? counted(prompt.dropped.length, "record") : "by clipping";
  byId("call-summary").replaceChildren(
    strong(`Call ${grouped(index + 1)}`),
    ` of ${grouped(data.calls.length)}${span?.depth > 0 ? `, by ${span.label},` : ""} `,
    fold ? `folded ${left}, and sent ` : "sent ",
    strong(counted(tokens, "token")),
    `: ${grouped(cached)} cached and ${grouped(tokens - cached)} fresh.`,
    previous === null ? "" : ` ${grouped(prompt.added.size)} new since call ${grouped(previous + 1)}.`,
    remark ? strong(` ${remark}`) : "",
  );
  if (reported) {
    const { input_tokens, cache_read_tokens, output_tokens } = reported.usage;
    byId("call-summary").append(
      ` ${reported.model || "The provider"} reported `,
      strong(`${grouped(input_tokens)} in`),
      ` (${grouped(cache_read_tokens)} cached) and ${grouped(output_tokens)} out.`,
    );
  }
  byId("previous-call").disabled = index === 0;
  byId("next-call").disabled = index === data.calls.length - 1;
}
