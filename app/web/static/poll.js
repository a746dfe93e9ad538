// Keeping a view up to date.

import { ApiError } from "./api.js";

/**
 * Calls `step` every `seconds` until it returns false or `signal` is aborted.
 * A failed call goes to `onError` and is tried again, since the service may be restarting.
 */
export async function poll(step, { seconds, signal, onError }) {
  for (;;) {
    await new Promise((resolve) => setTimeout(resolve, seconds * 1000));
    if (signal?.aborted) return;
    if (document.hidden) continue;
    try {
      if ((await step()) === false) return;
    } catch (error) {
      if (signal?.aborted) return;
      if (!(error instanceof ApiError)) throw error;
      onError(error);
      if (error.status === 404) return;
    }
  }
}
