// Numbers, dates and ids as text.

export const MS_PER_DAY = 86_400_000;

// Intl would add some 30 ms to the first page, to load its locale data.
const MONTH_NAMES = "January February March April May June July August September October November December".split(" ");

export function abbreviateId(id) {
  return id?.slice(0, 12);
}

/** `2,942,648`. */
export function formatInteger(value) {
  return String(value).replace(/\B(?=(\d{3})+$)/g, ",");
}

/** `1 row`, `1,937 rows`. */
export function formatCount(count, noun) {
  return `${formatInteger(count)} ${noun}${count === 1 ? "" : "s"}`;
}

export function formatSize(bytes) {
  const exponent = Math.min(4, Math.floor(Math.log10(Math.max(1, bytes)) / 3));
  return `${Number((bytes / 1000 ** exponent).toPrecision(3))} ${["B", "kB", "MB", "GB", "TB"][exponent]}`;
}

/** Rounds to two decimals, or to three significant digits if that is more. */
export function formatQuantity(value, unit, { hasSign = false } = {}) {
  const rounded = Number(Math.abs(value) < 1 ? value.toPrecision(3) : value.toFixed(2));
  const number = (hasSign && rounded > 0 ? "+" : "") + String(rounded).replace("-", "−");
  return unit ? `${number} ${unit}` : number;
}

/** Formats the label of an axis or a legend, which rounding could make equal to the next. */
export function formatTickValue(value) {
  return String(Number(value.toPrecision(12))).replace("-", "−");
}

/** `2001-09-11`, from milliseconds since 1970. */
export function formatDay(time) {
  return new Date(time).toISOString().slice(0, 10);
}

/** `11 September 2001`. Any other name of a day is returned unchanged. */
export function formatLongDay(day) {
  const [year, month, dayOfMonth] = day.split("-").map(Number);
  return isDate(day) ? `${dayOfMonth} ${MONTH_NAMES[month - 1]} ${year}` : day;
}

/** `2001-09-11 14:00:00`, from an ISO timestamp in UTC. */
export function formatTimestamp(text) {
  return text.slice(0, 19).replace("T", " ");
}

export function isDate(text) {
  return /^\d{4}-\d\d-\d\d$/.test(text) && !Number.isNaN(Date.parse(text));
}

/** Returns the smallest of 1, 2 and 5 times a power of ten that is at least `value`. */
export function roundUpStep(value) {
  const power = 10 ** Math.floor(Math.log10(value));
  return [1, 2, 5, 10].find((factor) => factor * power >= value) * power;
}

/** Returns the multiples of `step` from `low` to `high`. */
export function listMultiples(low, high, step) {
  const first = Math.ceil(low / step);
  const length = Math.floor(high / step) - first + 1;
  return Array.from({ length }, (_, index) => Number(((first + index) * step).toPrecision(12)));
}

export function clamp(value, low, high) {
  return Math.min(Math.max(value, low), high);
}
