// The view as the end of the page's address, such as #call=5&list=all&record=7.41&q=order.

const FILTERS = ["shown", "new", "folded", "all"];

const entryAt = (place) => stored.find((entry) => placeOf(entry) === place);

/**
 * A message or a record goes by its place. What has none of its own, as a copy or on a later fork, goes by its index.
 * `entry` is the one on the screen, whether the reader or the page picked it.
 */
function addressOf({ call, filter, search }, entry) {
  const fields = new URLSearchParams();
  if (data.calls.length > 0) fields.set("call", call + 1);
  fields.set("list", filter);
  if (entry?.msg_id && entry === entryAt(placeOf(entry))) fields.set("record", placeOf(entry));
  else if (entry) fields.set("item", entry.index);
  if (search) fields.set("q", search);
  return `#${fields}`;
}

/** Whatever the address lacks, or has wrong, gets its default, but a record that is not here is named as `missing`. */
function viewAt(address) {
  const fields = new URLSearchParams(address.slice(1));
  const [last, place] = [data.calls.length - 1, fields.get("record")];
  const call = parseInt(fields.get("call")) - 1;
  const filter = FILTERS.find((name) => name === fields.get("list")) ?? (place || fields.has("q") ? "all" : "shown");
  const item = fields.get("item");
  const chosen = place ? entryAt(place) : data.entries[parseInt(item)];
  const sought = place ? `record ${place}` : item && `item ${item}`;
  return {
    call: Number.isNaN(call) ? last : clamp(call, 0, last),
    filter: last < 0 ? "all" : filter,
    search: fields.get("q") ?? "",
    chosen,
    missing: chosen ? undefined : sought,
  };
}
