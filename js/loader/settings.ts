/** What the setters of the API leave for the next start, and what that start leaves for them. */
export interface Settings {
  requestedThreads?: number;
  startedThreads?: number;
  module?: WebAssembly.Module;
  /** Only the `external` entry point asks: the others carry their binaries. */
  pathOf?(file: string): string | undefined;
  /** Takes the place of both the global `fetch` and the file system. */
  fetch?(path: string): Promise<Response>;
}

export let settings: Settings = {};

/** An app may load two copies of this package, as ESM and as CommonJS. Both must obey it. */
export function shareSettings(ofEarlierCopy: Settings): void {
  settings = ofEarlierCopy;
}
