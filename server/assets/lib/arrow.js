// Reads an Arrow IPC stream with the types of stored tables. For a day of many stations, JSON takes
// longer to transfer and parse than everything else on the page together.

import { formatDay, MS_PER_DAY } from "./format.js";

const MESSAGE_TYPES = { schema: 1, recordBatch: 3 };
const textDecoder = new TextDecoder("utf-8", { ignoreBOM: true });

/**
 * By the id in Arrow's Schema.fbs. `createReader` takes the buffers after the validity bitmap, and
 * returns a function from a row index to the value that the format JSON has.
 */
const ARROW_TYPES = {
  2: { isNumeric: true, createReader: ([bytes]) => readIntegers(bytes, 8, narrowInteger) },
  3: { isNumeric: true, createReader: ([bytes]) => readFloats(bytes) },
  5: { hasOffsets: true, createReader: ([offsets, bytes]) => readStrings(offsets, bytes) },
  6: {
    createReader:
      ([bytes]) =>
      (index) =>
        isBitSet(bytes, index),
  },
  7: { isNumeric: true, createReader: ([bytes], type) => readDecimals(bytes, type.getInt32(1)) },
  8: { createReader: ([bytes]) => readDates(bytes) },
  10: { createReader: ([bytes]) => readIntegers(bytes, 8, formatMicroseconds) },
};

/** Decodes each column when it is first read. */
export class ArrowTable {
  /** Each with its `name`, `unit` and `is_numeric`. */
  columns = [];
  rowCount = 0;
  #fields = new Map();

  constructor(buffer) {
    // Each message is a marker, the length of its metadata, the metadata and a body.
    const view = new DataView(buffer);
    for (let offset = 8; view.getInt32(offset - 4, true) > 0;) {
      const message = new FlatBufferTable(view, offset);
      const bodyOffset = offset + view.getInt32(offset - 4, true);
      if (message.getUint8(1) === MESSAGE_TYPES.schema) this.#readSchema(message.getTable(2));
      else if (message.getUint8(1) === MESSAGE_TYPES.recordBatch)
        this.#readBatch(message.getTable(2), buffer, bodyOffset);
      offset = bodyOffset + message.getInt64(3) + 8;
    }
  }

  #readSchema(schema) {
    for (const field of schema.getTables(1)) {
      const [name, arrowType] = [field.getString(0), ARROW_TYPES[field.getUint8(2)]];
      if (!arrowType) throw new Error(`column ${name} has the unsupported Arrow type ${field.getUint8(2)}`);
      const unit = field.getTables(6).find((entry) => entry.getString(0) === "unit");
      this.columns.push({ name, unit: unit?.getString(1) ?? null, is_numeric: Boolean(arrowType.isNumeric) });
      this.#fields.set(name, { ...arrowType, type: field.getTable(3), chunks: [], values: null });
    }
  }

  #readBatch(batch, buffer, bodyOffset) {
    const nodes = batch.getInt64Pairs(1);
    const buffers = batch
      .getInt64Pairs(2)
      .map(([offset, length]) => new Uint8Array(buffer, bodyOffset + offset, length));
    for (const field of this.#fields.values()) {
      const [length, nullCount] = nodes.shift();
      const [validity, ...data] = buffers.splice(0, field.hasOffsets ? 3 : 2);
      field.chunks.push({ length, validity: nullCount ? validity : null, data });
    }
    this.rowCount += batch.getInt64(0);
  }

  /** Returns an array with null for each missing value, or undefined if there is no column `name`. */
  getValues(name) {
    const field = this.#fields.get(name);
    if (!field) return undefined;
    field.values ??= decodeField(field, new Array(this.rowCount).fill(null), (value) => value);
    return field.values;
  }

  /** Returns a `Float64Array` with NaN for each missing value. Without a numeric column `name`, all are missing. */
  getNumbers(name) {
    const [field, numbers] = [this.#fields.get(name), new Float64Array(this.rowCount).fill(Number.NaN)];
    return field?.isNumeric ? decodeField(field, numbers, Number) : numbers;
  }

  toRows() {
    // Copies of a template share one shape, and may have a column named __proto__.
    const template = Object.fromEntries(this.columns.map(({ name }) => [name, null]));
    const rows = Array.from({ length: this.rowCount }, () => ({ ...template }));
    for (const { name } of this.columns) {
      this.getValues(name).forEach((value, index) => {
        if (value !== null) rows[index][name] = value;
      });
    }
    return rows;
  }
}

/** Sets each item of `output` whose value is not null, and returns `output`. */
function decodeField({ chunks, createReader, type }, output, convert) {
  let offset = 0;
  for (const { length, validity, data } of chunks) {
    const readValue = createReader(data, type);
    for (let index = 0; index < length; index++, offset++) {
      if (!validity || isBitSet(validity, index)) output[offset] = convert(readValue(index));
    }
  }
  return output;
}

/** Converts the digits of a number to a number, or else to a BigInt or a string that keeps them. */
export function parseExactNumber(text) {
  if (!text.includes(".")) return narrowInteger(BigInt(text));
  const isExact = Math.abs(text) < 1 || String(Number(text)) === text.replace(/\.?0*$/, "");
  return isExact ? Number(text) : text;
}

function narrowInteger(integer) {
  return Number.isSafeInteger(Number(integer)) ? Number(integer) : integer;
}

function isBitSet(bytes, index) {
  return (bytes[index >> 3] & (1 << (index & 7))) !== 0;
}

function castBytes(bytes, TypedArray) {
  return new TypedArray(bytes.buffer, bytes.byteOffset, bytes.length / TypedArray.BYTES_PER_ELEMENT);
}

function readFloats(bytes) {
  const values = castBytes(bytes, Float64Array);
  return (index) => values[index];
}

function readDates(bytes) {
  const days = castBytes(bytes, Int32Array);
  return (index) => formatDay(days[index] * MS_PER_DAY);
}

/** Reads the low 64 bits of each value, which are all that a stored value has. */
function readIntegers(bytes, byteWidth, convert) {
  const integers = castBytes(bytes, BigInt64Array);
  return (index) => convert(integers[(index * byteWidth) / 8]);
}

function readDecimals(bytes, scale) {
  return readIntegers(bytes, 16, (integer) => {
    const digits = String(integer < 0 ? -integer : integer).padStart(scale + 1, "0");
    const pointIndex = digits.length - scale;
    return parseExactNumber(
      `${integer < 0 ? "-" : ""}${digits.slice(0, pointIndex)}${scale ? "." : ""}${digits.slice(pointIndex)}`,
    );
  });
}

function readStrings(offsetBytes, bytes) {
  const [offsets, text] = [castBytes(offsetBytes, Int32Array), textDecoder.decode(bytes)];
  // In ASCII, the offsets of bytes are those of characters.
  if (text.length === bytes.length) return (index) => text.slice(offsets[index], offsets[index + 1]);
  return (index) => textDecoder.decode(bytes.subarray(offsets[index], offsets[index + 1]));
}

/** The fraction of a second has 0, 3 or 6 digits. */
function formatMicroseconds(microseconds) {
  const fraction = ((microseconds % 1_000_000n) + 1_000_000n) % 1_000_000n;
  const seconds = new Date(Number((microseconds - fraction) / 1000n)).toISOString().slice(0, -5);
  return `${seconds}${`.${String(fraction).padStart(6, "0")}`.replace(/\.?(000)+$/, "")}Z`;
}

/** Fields are identified by their index in Arrow's definitions. An absent one is zero or empty. */
class FlatBufferTable {
  #view;
  #offset;

  /** The table is at the target of the reference at `referenceOffset`. */
  constructor(view, referenceOffset) {
    this.#view = view;
    this.#offset = this.#dereference(referenceOffset);
  }

  #dereference(offset) {
    return offset + this.#view.getUint32(offset, true);
  }

  /** Returns 0 if the field is absent. */
  #findField(index) {
    const vtable = this.#offset - this.#view.getInt32(this.#offset, true);
    const entry = 4 + 2 * index;
    const distance = entry < this.#view.getUint16(vtable, true) ? this.#view.getUint16(vtable + entry, true) : 0;
    return distance && this.#offset + distance;
  }

  #mapVector(index, itemBytes, readItem) {
    if (!this.#findField(index)) return [];
    const vector = this.#dereference(this.#findField(index));
    const length = this.#view.getUint32(vector, true);
    return Array.from({ length }, (_, item) => readItem(vector + 4 + item * itemBytes));
  }

  #readInt64(offset) {
    return Number(this.#view.getBigInt64(offset, true));
  }

  getUint8(index) {
    return this.#findField(index) && this.#view.getUint8(this.#findField(index));
  }

  getInt32(index) {
    return this.#findField(index) && this.#view.getInt32(this.#findField(index), true);
  }

  getInt64(index) {
    return this.#findField(index) && this.#readInt64(this.#findField(index));
  }

  getString(index) {
    return textDecoder.decode(new Uint8Array(this.#mapVector(index, 1, (offset) => this.#view.getUint8(offset))));
  }

  getTable(index) {
    return new FlatBufferTable(this.#view, this.#findField(index));
  }

  getTables(index) {
    return this.#mapVector(index, 4, (offset) => new FlatBufferTable(this.#view, offset));
  }

  getInt64Pairs(index) {
    return this.#mapVector(index, 16, (offset) => [this.#readInt64(offset), this.#readInt64(offset + 8)]);
  }
}
