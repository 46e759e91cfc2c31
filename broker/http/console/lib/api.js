// api.js: calls the API, which openapi.yaml describes, as the user who has signed in.
import { redraw } from "./dom.js";

const READ_PATIENCE_MS = 15000;
const CHANGE_PATIENCE_MS = 120000;

export class Failure extends Error {
  /**
   * @param {string} message
   * @param {number} status 0 if the broker has not answered.
   * @param {string} [word] The API's name for the error.
   */
  constructor(message, status, word = "") {
    super(message);
    this.status = status;
    this.word = word;
    /** Asking again may go better. */
    this.isPassing = status === 0 || status >= 500;
    /** A change may have been made all the same. */
    this.isUnconfirmed = this.isPassing && status !== 503;
  }
}

export const session = { needsSignIn: false };

/**
 * The credentials last as long as the browser's tab.
 * @param {string} user
 * @param {string} password
 */
export async function signIn(user, password) {
  const login = btoa(String.fromCharCode(...new TextEncoder().encode(`${user}:${password}`)));
  await api("rights", { login });
  sessionStorage.setItem("login", login);
  session.needsSignIn = false;
}

export function signOut() {
  sessionStorage.removeItem("login");
  session.needsSignIn = true;
  redraw();
}

/**
 * @param {string} path
 * @param {{method?: string, body?: object, signal?: AbortSignal, login?: string}} [options]
 * @returns {Promise<any>}
 */
export async function api(path, { method = "GET", body, signal, login } = {}) {
  const credentials = login ?? sessionStorage.getItem("login");
  const patience = AbortSignal.timeout(method === "GET" ? READ_PATIENCE_MS : CHANGE_PATIENCE_MS);
  let response, text;
  try {
    // A page's address may hold a password, which fetch refuses.
    response = await fetch(new URL(`v1/${path}`, location.origin + location.pathname), {
      method,
      headers: {
        "X-Requested-With": "XMLHttpRequest", // so that a 401 brings no prompt of the browser's
        ...(body && { "Content-Type": "application/json" }),
        ...(credentials && { Authorization: `Basic ${credentials}` }),
      },
      body: body && JSON.stringify(body),
      signal: signal ? AbortSignal.any([signal, patience]) : patience,
    });
    text = await response.text();
  } catch {
    throw new Failure("The broker does not answer.", 0);
  }
  if (response.status === 204) return {};
  const answer = parse(text);
  if (response.ok && answer) return answer;
  if (!answer?.error || typeof answer.message !== "string")
    throw new Failure(`The broker does not answer: a proxy gave status ${response.status}.`, 0);
  if (response.status === 401 && credentials === sessionStorage.getItem("login")) signOut();
  throw new Failure(answer.message, response.status, answer.error);
}

/** @param {string} text */
function parse(text) {
  try {
    return JSON.parse(text);
  } catch {
    return undefined;
  }
}

/**
 * A template whose values are escaped for a URL.
 * @param {TemplateStringsArray} texts
 * @param {(string | number)[]} values
 */
export function url(texts, ...values) {
  return String.raw(texts, ...values.map(encodeURIComponent));
}

/**
 * Leaves out what is empty, and repeats a name for each item of a list.
 * @param {string} path
 * @param {Record<string, unknown>} parameters
 */
export function withQuery(path, parameters) {
  const pairs = Object.entries(parameters).flatMap(([name, values]) =>
    [values].flat().flatMap((value) => (value ? url`${name}=${String(value)}` : [])),
  );
  return pairs.length ? `${path}?${pairs.join("&")}` : path;
}
