import './page.js';

globalThis.report.then(postMessage);
