// Writes tensorflow.json from real TensorFlow: the Python in TENSORFLOW_PYTHON, or conda-forge's.
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { capture } from '../../../scripts/lib/commands.js';
import { condaEnvironment } from '../../../scripts/lib/conda.js';
import { digestOf, tensorflowCalls } from './tensorflow-calls.js';

const program = `
import json, sys, numpy, tensorflow as tf
ops = {'decodeJpeg': tf.io.decode_jpeg, 'decodePng': tf.image.decode_png,
       'decodeGif': tf.io.decode_gif, 'decodeBmp': tf.io.decode_bmp}
def answer(op, bytes, args, shape=None):
    data = bytearray(bytes['data'])
    if op == 'encodeJpeg':
        return [[], list(tf.io.encode_jpeg(numpy.reshape(data, shape), *args).numpy())]
    try:
        image = ops[op](__builtins__.bytes(data), *args).numpy()
        return [image.shape, image.flatten().tolist()]
    except tf.errors.InvalidArgumentError:
        return None
calls = json.load(sys.stdin)
print(json.dumps({name: [answer(**call) for call in calls[name]] for name in calls}))
`;

async function findPython() {
  const packages = ['python=3.11', 'tensorflow-cpu=2.19.1'];
  const prefix = await condaEnvironment('tensorflow-2.19.1', packages);
  if (prefix === undefined) throw new Error('Install micromamba, or set TENSORFLOW_PYTHON');
  return join(prefix, 'bin/python');
}

const python = process.env.TENSORFLOW_PYTHON ?? (await findPython());
const input = JSON.stringify(await tensorflowCalls());
const answers = JSON.parse(capture(python, ['-c', program], { input, maxBuffer: Infinity }));
const describe = (answer) => (answer ? digestOf(answer[0], Buffer.from(answer[1])) : 'refused');
const digests = Object.entries(answers).map(([name, list]) => [name, list.map(describe).join(' ')]);
const text = JSON.stringify(Object.fromEntries(digests), null, 2);
writeFileSync(new URL('tensorflow.json', import.meta.url), `${text}\n`);
