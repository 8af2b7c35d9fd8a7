// Creates elements and URLs. Text is only ever added as text nodes, and never parsed as HTML.

function createElement(tag, ...children) {
  const element = document.createElement(tag);
  const attributes = children[0]?.constructor === Object ? children.shift() : {};
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") element.addEventListener(name.replace(/^on/, ""), value);
    else if (name === "style") Object.assign(element.style, value);
    else if (isPresent(value)) element.setAttribute(name, value === true ? "" : value);
  }
  element.append(...children.flat(Infinity).filter(isPresent));
  return element;
}

/** `html.a({ href }, "text")` creates an element. Null and false attributes and children are omitted. */
export const html = new Proxy({}, { get: (_, tag) => createElement.bind(null, tag) });

export function isPresent(value) {
  return value !== null && value !== undefined && value !== false && value !== "";
}

/** The API and the command line split a list at commas, and trim its items. */
export function isPlainListItem(text) {
  return !/,|^\p{White_Space}|\p{White_Space}$/u.test(text);
}

/** Returns a relative URL. An array has a parameter for each item. */
export function createUrl(path, parameters) {
  const query = new URLSearchParams();
  for (const [name, value] of Object.entries(parameters)) {
    for (const item of [value].flat().filter(isPresent)) {
      query.append(Array.isArray(value) && !isPlainListItem(item) ? `${name}[]` : name, item);
    }
  }
  return (path || "./") + (query.size ? `?${query}` : "");
}

export function readUrlParameters() {
  return Object.fromEntries([...new URLSearchParams(location.search)].filter(([, value]) => value));
}

/** Returns the current URL with some parameters replaced. Null removes one. */
export function createChangedUrl(changes) {
  return createUrl(location.pathname, { ...readUrlParameters(), ...changes });
}

/** Changes the URL without rendering the page again. */
export function updateUrl(changes) {
  history.replaceState(null, "", createChangedUrl(changes));
}

export function navigateWith(changes) {
  location.assign(createChangedUrl(changes));
}
