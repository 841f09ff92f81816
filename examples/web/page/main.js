/**
 * What the visitor has chosen, and the one activity that serves it. Each new choice cancels the
 * activity before it, so the last choice wins.
 */

import { Activity } from './activity.js';
import './copy.js';
import { Engine, inWorker, onPage } from './engine.js';
import { onFile } from './files.js';
import { disableOverview, onPick } from './overview.js';
import { showPulse } from './pulse.js';
import { race, showRaceStatus } from './race.js';
import * as sources from './sources.js';
import * as stage from './stage.js';
import { tasks } from './tasks.js';

const $ = (selector) => document.querySelector(selector);

const workerEngine = new Engine('tfjs-backend-xnnpack', inWorker);
const pageEngine = new Engine('tfjs-backend-xnnpack', onPage);

const cameraChoice = {
  description: 'Starting the camera',
  open: () => sources.camera(onCameraEnd),
  isCamera: true,
};

/** The camera comes before the visitor's photo, and that before the task's sample. */
let camera;
let photo;
/** A photo or camera that is still opening, as `{description, open, isCamera, source}`. */
let choice;
let activity;
let isRacing = false;

const currentTask = () => $('[name=task]:checked').value;
const isCameraOn = () => Boolean(choice?.isCamera || camera);

function begin(report) {
  activity?.cancel();
  activity = new Activity(report);
  isRacing = false;
  showPulse(false);
  $('#camera').ariaPressed = isCameraOn();
  return activity;
}

function setCamera(source) {
  camera?.close();
  camera = source;
}

/** A source that opens after it has been passed over is closed at once. */
function setChoice(next) {
  choice?.source.then((source) => source.close()).catch(() => {});
  choice = next;
}

/** If the choice cannot be opened, the visitor is told, and keeps what they had. */
async function openChoice(activity) {
  const { description, source, isCamera } = choice;
  try {
    const opened = await activity.step(description, () => source);
    setCamera(isCamera ? opened : undefined);
    if (!isCamera) {
      photo?.close();
      photo = opened;
    }
  } catch (error) {
    if (activity.isCancelled) throw error;
    stage.showMessage(error.message);
  }
  choice = undefined;
  $('#camera').ariaPressed = isCameraOn();
}

async function currentSource(activity, task) {
  if (choice) await openChoice(activity);
  const loadSample = (onProgress) => sources.samplePhoto(task, onProgress);
  const options = { ifSilent: 'fail' };
  return camera ?? photo ?? activity.step('Loading the sample photo', loadSample, options);
}

async function nextFrame(activity, source) {
  if (source.isLive && !source.hasPicture()) {
    await activity.step('Waiting for the camera', () => source.waitForPicture());
  }
  return source.frame();
}

/**
 * Live segmentation runs on this thread, between the frames of an animation. All else runs in a
 * worker, which can be ended in the middle of a long run.
 */
async function show(activity, task) {
  const source = await currentSource(activity, task);
  const isOnPage = source.isLive && task === 'segment';
  const engine = isOnPage ? pageEngine : workerEngine;
  const place = isOnPage ? 'on the page’s own thread' : 'in a worker';
  await engine.prepare(activity, task);
  $('#engine').textContent = engine.description;
  showPulse(isOnPage);
  for (let quiet = false; ; quiet = true) {
    const frame = await nextFrame(activity, source);
    const input = tasks[task].input(frame, source.isLive ? 'camera' : 'photo');
    const outcome = await engine.infer(activity, task, input.pixels, { quiet });
    stage.showResult({ task, source, frame, input, place, ...outcome });
    if (!source.isLive) return;
    await activity.step('Reading the camera', source.waitForChange, { quiet: true });
  }
}

/** Ends all work, turns the camera off, and offers to pick up where the visitor was. */
function halt(message) {
  const retry = camera ? () => choose(cameraChoice) : refresh;
  setCamera();
  begin();
  stage.showNothing();
  stage.showMessage(message, retry);
}

function run() {
  const current = begin(stage.showBusy);
  stage.hideMessage();
  show(current, currentTask()).catch((error) => current.isCancelled || halt(error.message));
}

/** Runs after a change of the picture or the task. */
function refresh() {
  disableOverview();
  run();
}

function choose(next) {
  setChoice({ ...next, source: next.open() });
  refresh();
}

function stopCamera() {
  if (choice?.isCamera) setChoice();
  setCamera();
  refresh();
}

/** Goes back to the earlier picture from one that is still opening, or from the camera. */
function cancel() {
  if (choice) setChoice();
  else if (camera) setCamera();
  else return halt('That was cancelled.');
  refresh();
}

function onCameraEnd() {
  stopCamera();
  stage.showMessage('The camera stopped: it was unplugged, or its permission was taken back.');
}

/** The stage waits, as its model would take the cores from the one that is being timed. */
async function startRace() {
  const mustResume = isCameraOn() || !stage.isShown();
  const current = begin(showRaceStatus);
  isRacing = true;
  if (mustResume) {
    stage.showPaused(`${isCameraOn() ? 'The camera is paused' : 'Paused'} during the race.`);
  }
  const task = currentTask();
  await race(current, task, async () => nextFrame(current, await currentSource(current, task)));
  if (current !== activity) return;
  isRacing = false;
  if (mustResume) refresh();
}

onFile((file) =>
  choose({ description: `Opening “${file.name}”`, open: () => sources.visitorPhoto(file) }),
);

onPick((point) => {
  (camera ?? photo).focus = point;
  run();
});

$('#camera').addEventListener('click', () => (isCameraOn() ? stopCamera() : choose(cameraChoice)));
$('#start-race').addEventListener('click', () => (isRacing ? activity.cancel() : startRace()));
$('#status button').addEventListener('click', cancel);
$('#tasks').addEventListener('change', refresh);

// A browser slows or freezes a page that is out of sight, while the clocks of its runs go on.
document.addEventListener('visibilitychange', () => {
  if (document.hidden && isRacing) activity.cancel('a page that is out of sight cannot be timed');
});
addEventListener('pageshow', ({ persisted }) => {
  if (persisted && stage.isBusy()) run();
});

refresh();
