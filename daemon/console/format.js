// Numbers and times for people.

const whole = new Intl.NumberFormat("en");
const compact = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });

export const count = (number) => whole.format(number);
export const rough = (number) => compact.format(number);
export const counted = (number, noun) => `${count(number)} ${noun}${number === 1 ? "" : "s"}`;

export function size(bytes) {
  const units = ["B", "KiB", "MiB", "GiB", "TiB"];
  let unit = 0;
  for (; bytes >= 1024 && unit < units.length - 1; unit++) bytes /= 1024;
  return `${bytes.toFixed(unit && bytes < 100 ? 1 : 0)} ${units[unit]}`;
}

export function duration(seconds) {
  if (seconds < 1) return `${Math.max(1, Math.round(seconds * 1000))} ms`;
  const [length, unit] = [[86400, "d"], [3600, "h"], [60, "min"]]
    .find(([length]) => seconds >= 2 * length) ?? [1, "s"];
  return `${Math.floor(seconds / length)} ${unit}`;
}

export function age(moment) {
  return moment ? duration(Math.max(1, (Date.now() - Date.parse(moment)) / 1000)) : "–";
}

export const dataAge = (status) => age(status.source_modified_at ?? status.loaded_at);
export const utc = (moment) => `${moment.slice(0, 19).replace("T", " ")} UTC`;
export const timeOfDay = () => utc(new Date().toISOString()).slice(11);

export function skippedRows({ without_key, bad, duplicates, not_data }) {
  const kinds = [[without_key, "without a key"], [bad, "malformed"], [duplicates, "repeated"],
    [not_data, "not data"]];
  return kinds.filter(([rows]) => rows).map(([rows, kind]) => `${count(rows)} ${kind}`).join(", ");
}
