// The API's types come from its OpenAPI schema: `npm run check` generates them.
type Schemas = import("../../../../node_modules/.countpipe/api").components["schemas"];

type CollectionEntry = Schemas["CollectionEntry"];
type CollectionState = Schemas["CollectionState"];
type CountedObject = Schemas["CountedObject"];
type Edit = Schemas["Edit"];
type FolderTotal = Schemas["FolderTotal"];
type LayerState = Schemas["LayerState"];
type PhotoRow = Schemas["PhotoRow"];
type PhotoState = Schemas["PhotoState"];
type Summary = Schemas["Summary"];
type TrainedModel = Schemas["TrainedModel"];
type Welcome = Schemas["Welcome"];

/** In pixels of the upright photo, unless its name says that it is on the screen. */
type Point = [number, number];
type Box = [number, number, number, number];

interface DotChange {
  object: number;
  remove: Point[];
  add: Point[];
}

/** What one action does to a photo, and so what one undo takes back. */
interface Change {
  layers: DotChange[];
  region?: Point[];
}

interface Drag {
  move(to: Point): void;
  end(): void;
}

interface Action {
  label: string;
  run(): void;
  isPrimary?: boolean;
}

/** `reach` is how near counts as a hit, in pixels of the photo. */
interface Tool {
  hint(): string;
  actions?(): Action[];
  tap(at: Point, reach: number): void;
  /** With no drag, the photo is panned. */
  grab(at: Point, reach: number): Drag | null;
  hover?(at: Point, reach: number): void;
}

/** What a tool shows while it is in use. */
interface Sketch {
  box?: Box;
  corners?: Point[];
  ring?: { centre: Point; radius: number };
}
