import { readBinaryFile } from './loader/files.js';
import { register } from './tfjs/registration.js';

export * from './api.js';

register(readBinaryFile);
