import { readEmbedded } from './loader/embedded.js';
import { register } from './registration.js';

export * from './api.js';

register(readEmbedded);
