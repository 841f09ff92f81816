// packages/tfjs-node, installed from tarballs under the alias. One file, so that it installs once.
import './start.js';
import './models.js';
import './csv.js';
import './images.js';
import './tensorflow.js';
import './libraries.js';
