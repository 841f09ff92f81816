// The showcase, in Chromium. One file, so that the site is built and the browser started once.
import './showcase/tasks.js';
import './showcase/crop.js';
import './showcase/faults.js';
import './showcase/history.js';
import './showcase/reading.js';
