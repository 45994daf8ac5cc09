// Formats numbers, sizes and times.

const integerFormat = new Intl.NumberFormat("en-US", { maximumFractionDigits: 0 });

/** @param {number} n */
export const formatCount = (n) => (n < 100 ? String(Number(n.toFixed(1))) : integerFormat.format(n));

/** @param {number} n @param {string} noun */
export const formatQuantity = (n, noun) => `${formatCount(n)} ${noun}${n === 1 ? "" : "s"}`;

/** @param {number} bytes */
export function formatSize(bytes) {
  const power = Math.min(3, Math.floor(Math.log2(Math.max(bytes, 1)) / 10));
  return `${formatCount(bytes / 1024 ** power)} ${["B", "KB", "MB", "GB"][power]}`;
}

/** @param {number} ms */
export function formatDuration(ms) {
  if (ms >= 60_000) return `${Math.floor(ms / 60_000)} min ${Math.floor((ms % 60_000) / 1000)} s`;
  if (ms < 1) return `${Number(ms.toFixed(2))} ms`;
  return ms >= 1000 ? `${formatCount(ms / 1000)} s` : `${formatCount(ms >= 10 ? Math.round(ms) : ms)} ms`;
}

/** @param {string} time */
export const formatTime = (time) => new Date(time).toLocaleTimeString(undefined, { hourCycle: "h23" });

/** @param {string} time */
export function formatDate(time) {
  const today = new Date(time).toDateString() === new Date().toDateString();
  return new Date(time).toLocaleString(undefined, today ? { hour: "numeric", minute: "2-digit" } : { month: "short", day: "numeric" });
}

/** @param {string} text @param {number} length */
export const truncateText = (text, length) => (text.length > length ? `${text.slice(0, length)}…` : text);

/** @param {unknown} error */
export const getErrorMessage = (error) => (error instanceof Error ? error.message : String(error));
