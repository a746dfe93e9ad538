// Calling the REST API.

import { askForToken, token } from "./sign-in.js";

const UNREACHABLE = "The service cannot be reached. Check that it is running, and your connection to it.";

export class ApiError extends Error {
  /** `status` is 0 if there was no answer. */
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

/** The address of a resource: url("jobs", id, "log"). */
export const url = (...parts) => `/v1/${parts.map(encodeURIComponent).join("/")}`;

export const get = async (address, signal) => (await send(address, { signal })).json();
export const getText = async (address, signal) => (await send(address, { signal })).text();
export const remove = (address) => send(address, { method: "DELETE" });

export async function post(address, body) {
  const headers = { "Content-Type": "application/json" };
  return (await send(address, { method: "POST", headers, body: JSON.stringify(body) })).json();
}

/** For `.catch`, where what was asked for may have been deleted. */
export function nullIfMissing(error) {
  if (error.status !== 404) throw error;
  return null;
}

export function send(address, options = {}) {
  return authorised((headers) => fetch(address, { ...options, headers: { ...options.headers, ...headers } }));
}

/** Posts a form. `fetch` cannot tell how much of it has been sent. */
export async function upload(address, form, onProgress, signal) {
  const attempt = (headers) =>
    new Promise((resolve, reject) => {
      const request = new XMLHttpRequest();
      request.open("POST", address);
      for (const header of Object.entries(headers)) request.setRequestHeader(...header);
      request.upload.onprogress = (event) => onProgress(event.loaded, event.total);
      request.onload = () => resolve(new Response(request.response, { status: request.status }));
      request.onabort = () => reject(signal.reason);
      // A service that refuses a body as too large closes the connection, and browsers then drop its answer.
      request.onerror = () =>
        reject(new ApiError(0, "The upload was cut off. Check the connection, and the service's limit on uploads."));
      signal.onabort = () => request.abort();
      request.send(form);
    });
  return (await authorised(attempt)).json();
}

/** Gets the cookie with which links and frames can read, as they cannot carry the token. */
export const openSession = () => send(url("session"), { method: "POST" });

async function authorised(attempt) {
  for (;;) {
    const sent = token();
    const response = await attempt(sent ? { Authorization: `Bearer ${sent}` } : {}).catch((error) => {
      throw error instanceof TypeError ? new ApiError(0, UNREACHABLE) : error;
    });
    if (response.ok) return response;
    if (response.status !== 401) throw new ApiError(response.status, await detailOf(response));
    if (token() === sent) await askForToken();
  }
}

async function detailOf(response) {
  // A proxy in between answers with pages of its own.
  const problem = await response.json().catch(() => ({}));
  return problem.detail ?? `The service answered with status ${response.status}.`;
}
