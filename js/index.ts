import { readEmbedded } from './loader/embedded.js';
import { register } from './tfjs/registration.js';

export * from './api.js';

register(readEmbedded);
