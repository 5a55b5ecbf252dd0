export class ApiError extends Error {
  /**
   * @param {string} message
   * @param {number} status 0 if the server did not answer.
   */
  constructor(message, status) {
    super(message);
    this.status = status;
  }
}

/**
 * @param {string} method
 * @param {string} url
 * @param {object} [body]
 * @returns {Promise<any>}
 */
async function request(method, url, body) {
  const json = { body: JSON.stringify(body), headers: { "content-type": "application/json" } };
  let response, text;
  try {
    response = await fetch(url, { method, ...(body instanceof Blob ? { body } : body && json) });
    text = await response.text();
  } catch {
    throw new ApiError("the app has stopped or cannot be reached", 0);
  }
  const answer = response.headers.get("content-type") === "application/json" && text ? JSON.parse(text) : null;
  if (!response.ok) throw new ApiError(answer?.detail ?? "something went wrong in countpipe", response.status);
  return answer;
}

/** @type {() => Promise<Welcome>} */
export const getWelcome = () => request("GET", "/api/welcome");
/** @type {() => Promise<TrainedModel[]>} */
export const getModels = () => request("GET", "/api/models");
/** @type {(wanted: Schemas["NewCollection"]) => Promise<CollectionEntry>} */
export const createCollection = (wanted) => request("POST", "/api/collections", wanted);

/** @param {string} name */
export const pageOf = (name) => `/?${new URLSearchParams({ open: name })}`;

/** @param {string} name */
export function collectionApi(name) {
  const base = `/api/collections/${encodeURIComponent(name)}`;
  return {
    /** @param {string} path */
    url: (path) => `${base}/${path}`,
    /** @type {(since: number) => Promise<CollectionState>} */
    state: (since) => request("GET", `${base}?since=${since}`),
    rescan: () => request("POST", `${base}/rescan`),
    retry: () => request("POST", `${base}/retry`),
    /** @type {(path: string, file: Blob) => Promise<void>} */
    upload: (path, file) => request("PUT", `${base}/files?${new URLSearchParams({ path })}`, file),
    /** @type {(options: Schemas["LabelImport"]) => Promise<Schemas["Imported"]>} */
    openLabels: (options) => request("POST", `${base}/labels`, options),
    /** @type {(change: Schemas["ObjectChange"]) => Promise<CountedObject>} */
    addObject: (change) => request("POST", `${base}/objects`, change),
    /** @type {(id: number, change: Schemas["ObjectChange"]) => Promise<CountedObject>} */
    changeObject: (id, change) => request("PATCH", `${base}/objects/${id}`, change),
    /** @type {(id: number) => Promise<void>} */
    removeObject: (id) => request("DELETE", `${base}/objects/${id}`),
    /** @type {(id: number, change: Schemas["ExamplesChange"]) => Promise<CountedObject>} */
    setExamples: (id, change) => request("PUT", `${base}/objects/${id}/examples`, change),
    /** @type {(region: Schemas["SharedRegion"]) => Promise<void>} */
    shareRegion: (region) => request("PUT", `${base}/region`, region),
    /** @type {(id: number) => Promise<PhotoState>} */
    photo: (id) => request("GET", `${base}/photos/${id}`),
    /** @type {(id: number) => Promise<PhotoState>} */
    count: (id) => request("POST", `${base}/photos/${id}/count`),
    /** @type {(id: number, edit: Edit) => Promise<PhotoState>} */
    edit: (id, edit) => request("POST", `${base}/photos/${id}/edits`, edit),
    /** @type {() => Promise<FolderTotal[]>} */
    totals: () => request("GET", `${base}/totals`),
    learn: () => request("POST", `${base}/learning`),
    stopLearning: () => request("DELETE", `${base}/learning`),
  };
}

/** @typedef {ReturnType<typeof collectionApi>} CollectionApi */
