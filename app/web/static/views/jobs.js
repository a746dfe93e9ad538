// All jobs, kept up to date.

import { get, nullIfMissing, url } from "../api.js";
import { el, fill, link } from "../dom.js";
import { duration, moment } from "../format.js";
import { jobTitle } from "../kinds.js";
import { poll } from "../poll.js";
import { at } from "../router.js";
import { card, pageHead, stateBadge } from "../widgets/layout.js";
import { fetchPage, listing } from "../widgets/listing.js";
import { errorNotice } from "../widgets/notices.js";

export async function jobsView(address) {
  const [place, problem] = [el("div"), el("div")];
  const datasets = new Map();
  const columns = [
    { title: "Job", value: (job) => link(at("jobs", job.id), jobTitle(job)) },
    { title: "Dataset", value: (job) => datasets.get(job.dataset)?.name ?? "–" },
    { title: "State", value: (job) => [stateBadge(job.state), job.state === "running" && progressOf(job)] },
    { title: "Submitted", value: (job) => moment(job.created_at) },
    {
      title: "Time",
      value: (job) => (job.started_at ? duration(job.started_at, job.finished_at) : "–"),
      numeric: true,
    },
  ];

  async function learnName(id) {
    datasets.set(id, await get(url("datasets", id), address.signal).catch(nullIfMissing));
  }

  async function update() {
    const page = await fetchPage("jobs", address);
    const unnamed = new Set(page.records.map((job) => job.dataset).filter((id) => id && !datasets.has(id)));
    await Promise.all([...unnamed].map(learnName));
    const fresh = el("div", {}, listing(page, columns, "There are none yet. Open a dataset to start one."));
    fill(problem);
    if (!fresh.isEqualNode(place.firstChild)) replaceKeepingFocus(place, fresh);
  }

  await update();
  poll(update, { seconds: 2, signal: address.signal, onError: (error) => fill(problem, errorNotice(error)) });
  return [
    pageHead("Jobs", "Jobs run on the service, so you can close this page and come back."),
    problem,
    card(null, place),
  ];
}

const progressOf = (job) => el("span", { class: "hint" }, ` ${Math.round(job.progress * 100)}%`);

function replaceKeepingFocus(place, fresh) {
  const stops = () => [...place.querySelectorAll("a, .scrolling")];
  const focused = stops().find((stop) => stop === document.activeElement);
  const scrolled = place.querySelector(".scrolling")?.scrollLeft;
  fill(place, fresh);
  place.querySelector(".scrolling")?.scrollTo(scrolled ?? 0, 0);
  if (focused)
    stops()
      .find((stop) => stop.href === focused.href)
      ?.focus({ preventScroll: true });
}
