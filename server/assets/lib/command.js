// The command line that is equivalent to an API request.

import { isPresent } from "./dom.js";
import { abbreviateId } from "./format.js";

const POSITIONAL_PARAMETERS = {
  changes: ["revision", "other"],
  corrections: ["table"],
  diff: ["old", "new", "table"],
  show: ["table", "day"],
};

// These list the names of the whole repository, and so take no revision.
const COMMAND_NAMES = { branches: "branch", tags: "tag" };

export function getServerUrl() {
  return new URL(".", location).href;
}

/** Quotes `word` for a POSIX shell. */
export function quoteWord(word) {
  // zsh expands a leading equals sign.
  if (/^(?!=)[\w%+,./:=@-]+$/.test(word)) return word;
  // A terminal would interpret a pasted control character, such as one that erases the opening quote.
  const escapeControl = (character) => {
    const octets = [...new TextEncoder().encode(character)].map((byte) => `\\${byte.toString(8)}`);
    return `'"$(printf '${octets.join("")}')"'`;
  };
  return `'${word.replaceAll("'", "'\\''").replace(/(?![\t\n])\p{Cc}/gu, escapeControl)}'`;
}

export function formatCommand(operation, parameters, revision) {
  const positionalNames = POSITIONAL_PARAMETERS[operation] ?? ["table"];
  const values = positionalNames
    .map((name) => parameters[name])
    .filter(isPresent)
    .map(operation === "changes" ? abbreviateId : String);
  // The revisions that `changes` compares replace --at.
  const at = parameters.revision || COMMAND_NAMES[operation] ? null : abbreviateId(revision);
  const options = Object.entries({ ...parameters, at })
    .filter(([name, value]) => !positionalNames.includes(name) && isPresent(value))
    .flatMap(([name, value]) => {
      const flag = `--${name.replaceAll("_", "-")}`;
      if (value === true) return [flag];
      return String(value).startsWith("-") ? [`${flag}=${value}`] : [flag, String(value)];
    });
  // A value from the URL must not be parsed as an option.
  const words = values.some((value) => value.startsWith("-")) ? [...options, "--", ...values] : [...values, ...options];
  const command = COMMAND_NAMES[operation] ?? operation;
  return ["daybook", "-C", getServerUrl(), command, ...words].map(quoteWord).join(" ");
}
