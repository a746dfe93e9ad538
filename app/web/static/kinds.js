// The kinds of job in the user's words.

const RECIPE_JOB = ["label", "case", "groups", "folds", "covariates"];

/** `main` are the fields that a form shows first; the others are under "More settings". */
export const ANALYSES = {
  train: { title: "Training", action: "Train a model", main: RECIPE_JOB },
  qc: { title: "Quality control", action: "Run quality control", main: ["profile", "label", "case"] },
  association: { title: "Association", action: "Test association", main: ["label", "case", "pcs", "covariates"] },
  epistasis: { title: "Epistasis", action: "Search for interactions", main: ["label", "case", "order", "chromosomes"] },
  audit: { title: "Audit", action: "Run the audit", main: [...RECIPE_JOB, "permutations"] },
  artefacts: { title: "Artefact check", action: "Look for artefacts", main: ["label", "case", "groups"] },
};

const OTHERS = { predict: { title: "Scoring" }, simulate: { title: "Simulation" } };

export const isUnfinished = (job) => job.state === "queued" || job.state === "running";

export function jobTitle({ kind, request }) {
  const title = (ANALYSES[kind] ?? OTHERS[kind])?.title ?? kind;
  const recipe = typeof request.recipe === "object" ? (request.recipe.name ?? "custom") : request.recipe;
  return recipe ? `${title}: ${recipe}` : title;
}
