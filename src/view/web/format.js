/**
 * @param {number} part
 * @param {number} whole
 */
export const formatShare = (part, whole) => `${((100 * part) / (whole || 1)).toFixed(2)}%`;

/** @param {number} change */
export const formatChange = (change) => `${change < 0 ? "−" : "+"}${Math.abs(change).toFixed(2)}`;

/** @param {string} event */
export const countsTime = (event) => event === "off-cpu" || event === "wall";

/** @param {number} milliseconds */
export function formatDuration(milliseconds) {
	if (milliseconds < 999.5) return `${Number(milliseconds.toPrecision(3))} ms`;
	return `${(milliseconds / 1000).toFixed(2)} s`;
}

/** @param {number} bytes */
export function formatBytes(bytes) {
	const units = ["B", "KiB", "MiB", "GiB", "TiB"];
	let unit = 0;

	while (bytes / 1024 ** unit >= 999.5 && unit + 1 < units.length) unit++;
	return `${Number((bytes / 1024 ** unit).toPrecision(3))} ${units[unit]}`;
}

/**
 * @param {string} event
 * @param {number} count
 */
export function formatAmount(event, count) {
	if (event === "memory") return formatBytes(count);
	if (countsTime(event)) return formatDuration(count / 1000);
	return `${Math.round(count)} ${event === "cpu-clock" ? "samples" : event}`;
}
