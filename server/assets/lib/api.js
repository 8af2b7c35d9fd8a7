// The client of the HTTP API.

import { ArrowTable, parseExactNumber } from "./arrow.js";
import { createUrl } from "./dom.js";

let controller = new AbortController();

export class ApiError extends Error {
  constructor({ kind, message, hint }) {
    super(message);
    this.kind = kind;
    this.hint = hint;
  }
}

/** Cancels the running requests, and returns the signal of those that follow. */
export function cancelRequests() {
  controller.abort();
  controller = new AbortController();
  return controller.signal;
}

/** Returns a report, or `{ revision, columns, notes, warnings, rows }`. */
export async function requestOperation(operation, parameters, options) {
  const { bytes } = await fetchOperation(operation, { ...parameters, metadata: true }, options);
  return parseResult(bytes);
}

/** Returns `{ table, warnings }`, with an `ArrowTable`. The rows must be those of a stored table. */
export async function requestArrowTable(operation, parameters, options) {
  const { bytes, headers } = await fetchOperation(operation, { ...parameters, format: "arrow" }, options);
  if (headers.get("content-type") === "application/json") return parseResult(bytes);
  // The header is in UTF-8, and `get` returns a character for each byte.
  const note = Uint8Array.from(headers.get("daybook-note") ?? "", (character) => character.charCodeAt(0));
  return { table: new ArrowTable(bytes), warnings: note.length ? [new TextDecoder().decode(note)] : [] };
}

async function fetchOperation(operation, parameters, { isCancellable = true } = {}) {
  const options = { headers: { Prefer: "errors-in-body" }, signal: isCancellable ? controller.signal : null };
  try {
    const response = await fetch(createUrl(`api/${operation}`, parameters), options);
    const isExpected = /^application\/(json|vnd\.apache\.arrow)/.test(response.headers.get("content-type"));
    // Any other response is a proxy's error page.
    if (isExpected) return { bytes: await response.arrayBuffer(), headers: response.headers };
  } catch (error) {
    if (error.name === "AbortError") throw error;
  }
  throw new ApiError({ kind: { type: "network" }, message: "the server did not send a complete response" });
}

/** Throws if the response is an error. */
function parseResult(bytes) {
  const text = new TextDecoder().decode(bytes);
  // A reviver is slow, and only numbers that a double may not hold to four decimals need it.
  const result = /":-?\d{12}/.test(text) ? JSON.parse(text, reviveLargeNumber) : JSON.parse(text);
  if (result.error?.kind) throw new ApiError(result.error);
  return result;
}

function reviveLargeNumber(_, value, { source } = {}) {
  return typeof value === "number" && /^-?\d{12,}(\.\d+)?$/.test(source) ? parseExactNumber(source) : value;
}

/** Resolves to `{ rows: [], error }` if the API rejects the request. */
export function catchApiError(promise) {
  return promise.catch((error) => {
    if (!(error instanceof ApiError)) throw error;
    return { columns: [], notes: [], warnings: [], rows: [], error };
  });
}
