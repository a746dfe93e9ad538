// Views by address. The address is the part after "#", so it survives a reload and the back button.

import { ApiError } from "./api.js";
import { button, el, fill } from "./dom.js";
import { errorNotice } from "./widgets/notices.js";

const main = document.querySelector("main");
let routes = {};
let leaving = new AbortController();

/** The address of a view: at("jobs", id). */
export const at = (...parts) => `#/${parts.map(encodeURIComponent).join("/")}`;
export const go = (address) => location.assign(address);

/**
 * `views` has a pair for each first part of an address: the list, and the view of one record.
 * Each gets `{id, tab, query, signal}` and returns its elements; `signal` is aborted when the user leaves.
 */
export function startRouter(views) {
  routes = views;
  addEventListener("hashchange", () => show({ moved: true }));
  return show();
}

export async function show({ moved = false } = {}) {
  leaving.abort();
  const { signal } = (leaving = new AbortController());
  const fromTabs = document.activeElement?.closest(".tabs");
  const [path, query] = location.hash.slice(2).split("?");
  const [section, id, tab] = (path || "datasets").split("/");
  const view = (Object.hasOwn(routes, section) && routes[section][id ? 1 : 0]) || notFound;
  main.ariaBusy = "true";
  const content = await view({ id, tab, query: new URLSearchParams(query), signal }).catch((error) => {
    if (!signal.aborted && !(error instanceof ApiError)) reportError(error);
    return failure(error);
  });
  if (signal.aborted) return;
  fill(main, content).ariaBusy = "false";
  for (const item of document.querySelectorAll(".masthead nav a")) {
    item.ariaCurrent = item.hash === at(section) ? "page" : null;
  }
  const heading = main.querySelector("h1");
  document.title = `${heading.textContent} · genorisk`;
  const sameTabs = fromTabs && main.querySelector(".tabs [aria-current]");
  if (moved && !sameTabs) scrollTo(0, 0);
  if (moved || sameTabs) (sameTabs || heading).focus({ preventScroll: true });
}

async function notFound() {
  return [el("h1", { tabindex: -1 }, "No such page"), el("p", {}, "Choose Datasets, Jobs or Models above.")];
}

function failure(error) {
  if (error.status === 404) return [el("h1", { tabindex: -1 }, "Not found"), errorNotice(error)];
  return [
    el("h1", { tabindex: -1 }, "This page could not be shown"),
    errorNotice(error),
    button("Try again", () => show()),
  ];
}
