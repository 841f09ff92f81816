// Tells the code of TensorFlow.js, whose state is all in its fields, from a program's own.
// tfjs-layers is no dependency of this package, so its classes are known by their names.
import { engine, serialization, type Tensor } from '@tensorflow/tfjs-core';
import { listen } from './intercept.js';

/** RandomWidth is missing, as it draws a shape. */
const classNames = new Set(
  `Adadelta Adagrad Adam Adamax Momentum RMSProp SGD L1L2 MaxNorm MinMaxNorm NonNeg UnitNorm
  elu gelu gelu_new hardSigmoid linear logSoftmax mish relu relu6 selu sigmoid softmax softplus
  softsign swish tanh Functional Model Sequential InputLayer Activation Add AlphaDropout Average
  BatchNormalization Bidirectional CategoryEncoding CenterCrop Concatenate Conv1D Conv2D
  Conv2DTranspose Conv3D Conv3DTranspose ConvLSTM2D ConvLSTM2DCell Cropping2D Dense DepthwiseConv2D
  Dot Dropout ELU Embedding Flatten GaussianDropout GaussianNoise GRU GRUCell LayerNormalization
  LeakyReLU LSTM LSTMCell Masking Maximum Minimum Multiply Permute PReLU ReLU RepeatVector Rescaling
  Reshape Resizing RNN SeparableConv2D SimpleRNN SimpleRNNCell Softmax SpatialDropout1D
  StackedRNNCells ThresholdedReLU TimeDistributed UpSampling2D ZeroPadding2D AveragePooling1D
  AveragePooling2D AveragePooling3D MaxPooling1D MaxPooling2D MaxPooling3D GlobalAveragePooling1D
  GlobalAveragePooling2D GlobalMaxPooling1D GlobalMaxPooling2D`.split(/\s+/),
);

/** A library's build of TensorFlow.js may not export the registry. */
const registry = serialization?.SerializationMap.getMap().classNameMap ?? {};
/** A program may register a class of its own under a name that is taken. */
const registryAtImport = { ...registry };

const classOf = (object: object) => object.constructor as { className?: string; name: string };
export const classNameOf = (object: object) => classOf(object).className ?? classOf(object).name;

/** Undefined if no class has the name. False for the classes of another copy of TensorFlow.js too. */
function isRegistered(object: object): boolean | undefined {
  const name = classNameOf(object);
  const [registered] = registryAtImport[name] ?? registry[name] ?? [];
  return registered && registered === classOf(object);
}

/** For a part of `root`, which is a model or an optimiser. */
export function isBuiltIn(object: object, root: object): boolean {
  const { className = '' } = classOf(object);
  // A subclass inherits or repeats its parent's name.
  const isSubclass = Object.getPrototypeOf(classOf(object)).className === className;
  // The registry does not know a model that a library made with its own copy of TensorFlow.js.
  const isForeign = 'layers' in root && !isRegistered(root);
  return classNames.has(className) && !isSubclass && (isForeign || isRegistered(object) !== false);
}

/** The functions of tf.losses. */
const coreLoss =
  /^(absoluteDifference|cosineDistance|(hinge|huber|log)Loss|meanSquaredError|(sigmoid|softmax)CrossEntropy)__op$/;

export interface Compiled {
  loss: unknown;
  metrics: unknown;
  optimizer_: object;
  lossFunctions: unknown[];
  metricsTensors: unknown[][];
  compile(settings: object): void;
}

/** Those of a model's losses and metrics that `compile` finds by a name, or that are of tf.losses. */
export function builtInLosses(model: Compiled): unknown[] {
  const { loss, metrics, optimizer_: optimizer } = model;
  const twin: Compiled = Object.create(model);
  twin.compile({ loss, metrics, optimizer });
  const functionsIn = (given: unknown): { name: string }[] => {
    if (typeof given === 'function') return [given];
    return typeof given === 'object' ? Object.values(given ?? {}).flatMap(functionsIn) : [];
  };
  const custom = functionsIn([loss, metrics]).filter(({ name }) => !coreLoss.test(name));
  return functionsIn([twin.lossFunctions, twin.metricsTensors]).filter((f) => !custom.includes(f));
}

type Penalty = () => Tensor;
const regularizers = new WeakMap<Penalty, object | null>();

/** The regulariser that one of a layer's `losses` applies, if the layer made it for a weight. */
export function regularizerOf(layer: object, penalty: Penalty): object | null {
  // `addWeight` makes a closure for each regulariser. Any other function is the program's own.
  const isLayersOwn = () => `${Reflect.get(layer, 'addWeight')}`.includes(`${penalty}`);
  if (!regularizers.has(penalty) && isLayersOwn()) {
    const fields = Object.entries(layer).filter(([name]) => name.endsWith('Regularizer'));
    const candidates = [...new Set(fields.map(([, value]) => value))].filter(Boolean);
    // To learn which one the closure holds, each is made to throw itself before it does anything.
    const listeners = candidates.map((candidate) =>
      listen(candidate, 'apply', () => {
        throw candidate;
      }),
    );
    try {
      engine().tidy(() => void penalty());
      regularizers.set(penalty, null);
    } catch (thrown) {
      if (candidates.includes(thrown)) regularizers.set(penalty, thrown as object);
    }
    for (const end of listeners) end();
  }
  return regularizers.get(penalty) ?? null;
}
