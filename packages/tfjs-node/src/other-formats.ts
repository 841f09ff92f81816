/** The model files that TensorFlow.js cannot load, and what to do with each. */

import { extname } from 'node:path';

export const convertSavedModel =
  'Convert the model once with `tensorflowjs_converter --input_format=tf_saved_model SAVED_MODEL OUT` ' +
  "(pip install tensorflowjs), and load it with tf.loadGraphModel('file://OUT/model.json')";

/** This route serves Keras 3 too, whose layers tf.loadLayersModel cannot read. */
const exportFromKeras =
  "In Python, keras.models.load_model(FILE).export('SAVED_MODEL') makes a SavedModel of it. " +
  convertSavedModel;

const hdf5 =
  `a Keras model in HDF5. ${exportFromKeras}. A file from Keras 2 also converts directly, with ` +
  '--input_format=keras, for tf.loadLayersModel';

const formats = new Map([
  [
    '.onnx',
    "an ONNX model. Load it with loadOnnxModel(path) from 'tfjs-backend-xnnpack/onnx', which " +
      'needs no conversion',
  ],
  [
    '.tflite',
    'a TensorFlow Lite model, which tensorflowjs_converter does not read. Start from the ' +
      `SavedModel that it was made from. ${convertSavedModel}`,
  ],
  ['.keras', `a Keras archive. ${exportFromKeras}`],
  ['.h5', hdf5],
  ['.hdf5', hdf5],
  [
    '.pb',
    'a TensorFlow graph. A frozen graph converts with `tensorflowjs_converter ' +
      '--input_format=tf_frozen_model`, and the folder of a saved_model.pb is a SavedModel. ' +
      convertSavedModel,
  ],
]);

/** What a file of this name is, followed by the advice. */
export const otherFormatOf = (path: string) => formats.get(extname(path).toLowerCase());
