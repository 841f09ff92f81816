export { afterTurn, afterTurnUnlessDone, now } from '../loader/host.js';
