// Numbers, times and the API's names as people read them.

const NOTHING = "–";
const WHOLE = new Intl.NumberFormat("en");
const MOMENT = new Intl.DateTimeFormat("en-GB", { dateStyle: "medium", timeStyle: "short" });
const ABBREVIATIONS = /\b(auc|dp|fdr|fst|gc|gq|hwe|ld|maf|mcc|mse|pc[a\d]?|qc|sd|se)\b/gi;

export const count = (number) => WHOLE.format(number);
export const fixed = (number) => number?.toFixed(3) ?? NOTHING;
export const moment = (time) => MOMENT.format(new Date(time));
export const counted = (number, noun) => `${count(number)} ${noun}${number === 1 ? "" : "s"}`;
export const featureNoun = (record) => (record.feature_kind === "variant" ? "variant" : "feature");

/** Any value of a result table. P-values keep their exponent. */
export function cell(value) {
  if (value === null || value === undefined || value === "") return NOTHING;
  if (typeof value === "boolean") return value ? "yes" : "no";
  if (typeof value === "object") return JSON.stringify(value);
  if (typeof value !== "number") return value;
  if (Number.isInteger(value)) return count(value);
  return Math.abs(value) < 0.001 ? value.toExponential(2) : fixed(value);
}

/** `min_maf` as "Min MAF". */
export function words(name) {
  const text = name.replaceAll("_", " ").replace(ABBREVIATIONS, (word) => word.toUpperCase());
  return text === "p" || text === "n" ? text : text.charAt(0).toUpperCase() + text.slice(1);
}

export function bytes(size) {
  const power = Math.min(4, Math.floor(Math.log10(size || 1) / 3));
  return `${(size / 1000 ** power).toFixed(power ? 1 : 0)} ${["B", "kB", "MB", "GB", "TB"][power]}`;
}

export function duration(from, to) {
  const seconds = Math.max(0, Math.round((new Date(to ?? Date.now()) - new Date(from)) / 1000));
  if (seconds < 60) return `${seconds}\u00a0s`;
  const minutes = Math.floor(seconds / 60);
  return minutes < 60
    ? `${minutes}\u00a0min ${seconds % 60}\u00a0s`
    : `${Math.floor(minutes / 60)}\u00a0h ${minutes % 60}\u00a0min`;
}
