// Starts the page.

import { openSession } from "./api.js";
import { startRouter } from "./router.js";
import { showServiceStatus } from "./service-status.js";
import { datasetView } from "./views/dataset.js";
import { datasetsView } from "./views/datasets.js";
import { jobView } from "./views/job.js";
import { jobsView } from "./views/jobs.js";
import { modelView } from "./views/model.js";
import { modelsView } from "./views/models.js";

const HOUR = 3600 * 1000;

// A service that is away is reported by the view and the status line.
const renewSession = () => openSession().catch(() => {});

await renewSession();
setInterval(renewSession, HOUR);
showServiceStatus(document.querySelector("#service"));
startRouter({
  datasets: [datasetsView, datasetView],
  jobs: [jobsView, jobView],
  models: [modelsView, modelView],
});
