// Forms whose fields are the parameters of the page's URL.

import { html, navigateWith } from "../lib/dom.js";

/**
 * Creates a form that navigates when it is submitted or a choice is made. `resets` maps a field to
 * the parameters that a change of it invalidates.
 */
export function createForm(fields, { submitLabel = "Show", resets = {} } = {}) {
  let isTyping = false;
  const readFields = () =>
    Object.fromEntries(
      [...form.elements]
        .filter(({ name }) => name)
        .map(({ name, type, checked, value }) => [name, type === "checkbox" ? checked : value]),
    );
  const form = html.form(
    {
      class: "controls",
      onsubmit(event) {
        event.preventDefault();
        const values = readFields();
        const changedNames = Object.keys(values).filter((name) => values[name] !== initialValues[name]);
        const invalidatedNames = changedNames.flatMap((name) => resets[name] ?? []);
        navigateWith({ ...values, ...Object.fromEntries(invalidatedNames.map((name) => [name, null])) });
      },
      // A date input reports a change after each digit, and so is submitted by Enter when typed.
      onkeydown: () => {
        isTyping = true;
      },
      onpointerdown: () => {
        isTyping = false;
      },
      onchange({ target }) {
        if (target.matches("select, [type=checkbox]") || (target.type === "date" && !isTyping)) form.requestSubmit();
      },
    },
    fields,
    html.button({ id: "submit", class: "primary" }, submitLabel),
  );
  const initialValues = readFields();
  return form;
}

export function createInput(label, name, value, attributes = {}) {
  return html.label(html.span(label), html.input({ id: `field-${name}`, name, value, ...attributes }));
}

export function createCheckbox(label, name, isChecked) {
  const input = html.input({ id: `field-${name}`, name, type: "checkbox", checked: isChecked });
  return html.label({ class: "checkbox" }, input, label);
}

/** Each of `options` is a value, or a value and its label. */
export function createSelect(label, name, selectedValue, options) {
  const createOption = (option) => {
    const [value, text = value] = [option].flat();
    const element = html.option({ selected: value === selectedValue }, text);
    element.value = value;
    return element;
  };
  return html.label(html.span(label), html.select({ id: `field-${name}`, name }, options.map(createOption)));
}

export function createPeriodInputs({ from, to }) {
  const attributes = { class: "narrow", pattern: "\\d{4}(-\\d\\d){0,2}", title: "1950, 1950-06 or 1950-06-01" };
  return [
    createInput("From", "from", from, { ...attributes, placeholder: "YYYY-MM" }),
    createInput("To", "to", to, { ...attributes, placeholder: "YYYY-MM" }),
  ];
}

/** The choice of a daily table and of one of its numeric columns. */
export function createTableSelects(dataset, table, column) {
  const tableNames = dataset.dailyTables.map(({ table }) => table).toSorted();
  const createOption = (name) => [name, [name, dataset.findTable(name).description].filter(Boolean).join(": ")];
  const columnNames = table.numericColumns.map(({ column }) => column);
  return [
    createSelect("Table", "table", table.table, tableNames.map(createOption)),
    columnNames.length > 1 && createSelect("Column", "column", column?.column, columnNames),
  ];
}

/** Text to paste elsewhere, such as a command. */
export function createCopyableText(text, label) {
  const code = html.code(text);
  const copyText = async ({ target }) => {
    getSelection().selectAllChildren(code);
    // The clipboard needs HTTPS or localhost, and permission. Without it, the text stays selected.
    const isCopied = await navigator.clipboard?.writeText(text).then(
      () => true,
      () => false,
    );
    target.textContent = isCopied ? "Copied" : "Selected";
  };
  return html.div(
    { class: "copyable" },
    code,
    html.button({ type: "button", "aria-label": `Copy ${label}`, onclick: copyText }, "Copy"),
  );
}
