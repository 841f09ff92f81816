import { readBinaryFile } from './loader/files.js';
import { register } from './registration.js';

export * from './api.js';

register(readBinaryFile);
