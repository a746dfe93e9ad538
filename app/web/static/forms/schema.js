// The API's own description of its requests, from which the forms take their fields, help and defaults.

import { get } from "../api.js";

const JSON_BODY = "application/json";
let openapi = null;

export async function loadSchema() {
  openapi ??= await get("/openapi.json");
}

const bodyOf = (path, type) => openapi.paths[path].post.requestBody.content[type].schema;
const resolved = (schema) => (schema.$ref ? openapi.components.schemas[schema.$ref.split("/").pop()] : schema);

export const uploadSchema = () => bodyOf("/v1/datasets", "multipart/form-data");
export const jobSchema = (kind) => memberOf(bodyOf("/v1/jobs", JSON_BODY), kind);

/** Of a union told apart by `kind`. */
export function memberOf(union, kind) {
  const $ref = union.discriminator.mapping[kind];
  return $ref && resolved({ $ref });
}

/** The forms that a value may take, other than null. */
export function alternatives(schema) {
  const members = schema.anyOf ?? (schema.discriminator ? null : schema.oneOf);
  return members ? members.flatMap(alternatives) : [resolved(schema)].filter((it) => it.type !== "null");
}
