// One revision of the repository, with what several pages need of it.

import { ApiError, catchApiError, requestArrowTable, requestOperation } from "./api.js";
import { createUrl } from "./dom.js";

const PREFERRED_TABLES = ["tmax", "air_temp", "prcp", "tmin"];
const INDEXED_OPERATIONS = new Set(["series", "normals", "trend"]);

let currentDataset = null;

/** `at` is any name of a revision. The default is the latest of the current branch. */
export async function openDataset(at = "HEAD") {
  const latestRequest = requestOperation("status", {});
  if (at !== currentDataset?.revision) {
    const [status, tables] = await Promise.all([
      at === "HEAD" ? latestRequest : requestOperation("status", { at }),
      requestOperation("tables", { at }),
      latestRequest,
    ]);
    // An import has ended between the two requests.
    if (tables.revision !== status.revision) return openDataset(at);
    currentDataset = new Dataset(at, status, tables);
  }
  const dataset = currentDataset;
  dataset.isLatest = (await latestRequest).revision === dataset.revision;
  return dataset;
}

class Dataset {
  #revisionName;
  #cache = new Map();

  constructor(revisionName, status, tables) {
    this.#revisionName = revisionName;
    this.revision = status.revision;
    this.status = status;
    this.tables = tables;
    const getRank = ({ table }) => PREFERRED_TABLES.toReversed().indexOf(table);
    /** The daily tables that have rows, with the most likely to be of interest first. */
    this.dailyTables = tables.rows
      .filter((table) => table.kind === "daily" && table.last_day)
      .toSorted((a, b) => getRank(b) - getRank(a) || b.rows - a.rows);
  }

  createPageUrl(page, parameters = {}) {
    return createUrl(page, { ...parameters, at: parameters.at ?? this.revision });
  }

  createApiUrl(operation, parameters) {
    return createUrl(`api/${operation}`, { ...parameters, at: this.revision });
  }

  async request(operation, parameters = {}, options = {}) {
    // A remote's station index is trusted for a branch or tag, and not for an id.
    if (INDEXED_OPERATIONS.has(operation) && this.#revisionName !== this.revision) {
      const result = await catchApiError(
        requestOperation(operation, { ...parameters, at: this.#revisionName }, options),
      );
      if (result.revision === this.revision) return result;
      if (result.error?.kind.type === "cancelled") throw result.error;
      // An error has no revision, and so may be that of a later one.
      if (!result.error) this.#revisionName = this.revision;
    }
    return requestOperation(operation, { ...parameters, at: this.revision }, options);
  }

  requestArrowTable(operation, parameters, options) {
    return requestArrowTable(operation, { ...parameters, at: this.revision }, options);
  }

  findTable(name) {
    return this.tables.rows.find(({ table }) => table.toLowerCase() === name?.toLowerCase());
  }

  /** Returns the daily table `name` or the default one, with its `stationKey`, `keys`, `columns` and `numericColumns`. */
  async loadDailyTable(name = this.dailyTables[0]?.table) {
    if (name === undefined) {
      throw new ApiError({ kind: { type: "not_found" }, message: "there are no days yet", hint: "import_days" });
    }
    const { rows: columns } = await this.#requestOnce("tables", { table: name });
    const numericColumns = columns.filter(({ role, type }) => role !== "key" && /^(decimal|float|integer)/.test(type));
    const keys = columns.filter(({ role }) => role === "key").map(({ column }) => column);
    // A table that is keyed by time alone is the record of one station.
    const stationKey = /^(date|timestamp)/.test(columns[0].type) ? undefined : keys[0];
    return { ...this.findTable(name), stationKey, keys, columns, numericColumns };
  }

  /** Returns the `table` of the stations' names and positions, and their `ids`, or null. */
  loadStations() {
    return this.#memoize("stations", async () => {
      if (this.findTable("stations")?.kind !== "reference") return null;
      // A user's own list may lack any of these columns.
      const { rows: allColumns } = await this.#requestOnce("tables", { table: "stations" });
      const names = allColumns.map(({ column }) => column);
      const columns = names.filter((name) => ["name", "latitude", "longitude"].includes(name));
      const { table } = await this.requestArrowTable("show", { table: "stations", columns }, { isCancellable: false });
      return { table, ids: table.getValues(names[0]) };
    });
  }

  #requestOnce(operation, parameters) {
    const load = () => this.request(operation, parameters, { isCancellable: false });
    return this.#memoize(createUrl(operation, parameters), load);
  }

  #memoize(key, load) {
    if (!this.#cache.has(key)) {
      const promise = load();
      this.#cache.set(key, promise);
      promise.catch(() => this.#cache.delete(key));
    }
    return this.#cache.get(key);
  }
}

/** Returns the numeric column `name` of `table`, or the first of `preferredNames` that it has. */
export function selectColumn({ numericColumns }, name, preferredNames = ["total", "avg", "value", "max"]) {
  const findColumn = (candidate) => numericColumns.find(({ column }) => column === candidate);
  if (name && !findColumn(name)) {
    throw new ApiError({ kind: { type: "unknown_name" }, message: `there is no numeric column "${name}"` });
  }
  const isMeasurement = ({ column }) => !["latitude", "longitude"].includes(column);
  return [name, ...preferredNames].map(findColumn).find(Boolean) ?? numericColumns.find(isMeasurement);
}
