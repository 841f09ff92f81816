// The state of a LayersModel or an optimiser: every field of every object that it leads to.
import type { Tensor } from '@tensorflow/tfjs-core';
import {
  builtInLosses,
  type Compiled,
  classNameOf,
  isBuiltIn,
  regularizerOf,
} from './built-ins.js';
import type { Guard } from './reason.js';
import type { CountingOptimizer } from './side-effects.js';
import { listenToLayers, type NameOps } from './step-names.js';
import { isPlainObject, isTensor } from './tree.js';

/** All that decides which ops some code of TensorFlow.js runs, apart from its arguments. */
export interface State {
  /** If set, it names a part whose state is not known. The guard covers the rest. */
  readonly reason: string | null;
  readonly tensors: ReadonlySet<Tensor>;
  readonly optimizer?: CountingOptimizer;
  readonly guard: Guard;
  /** Returns the functions that end this. */
  listenForNames(nameOps: NameOps): (() => void)[];
}

/** The fields that do not always count, by their names. */
const roles = {
  /** No batch reads these, or it writes them first. */
  unread:
    /^(stateSpec|history|isTraining|stopTraining_|testFunction|iterations_|outboundNodes|initialWeights|callArgs|userDefinedMetadata|loss|metrics|feedLossFns)$|Initializer$/,
  /** Only training and evaluation read these. */
  training: /^(_losses|constraint|trainable_)$|Constraint$|^(?!activity)\w+Regularizer$/,
  /** `compile` sets these. Those of a nested model are never read. */
  compiled:
    /^(optimizer_|isOptimizerOwned|lossFunctions|metrics(Names|Tensors)|feedOutput\w+|collectedTrainableWeights)$/,
  mask: /^(dropoutMask|recurrentDropoutMask)$/,
  /** These repeat what the symbolic tensors say, and are not walked. */
  topology: /^(inboundNodes|nodesByDepth|layersByDepth|containerNodes)$/,
};
type Role = keyof typeof roles | undefined;
const rolesByName = new Map<string, Role>();

function roleOf(name: string): Role {
  if (!rolesByName.has(name)) {
    rolesByName.set(name, Object.entries(roles).find(([, names]) => names.test(name))?.[0] as Role);
  }
  return rolesByName.get(name);
}

/** The classes of tfjs-layers that have no name: a weight, a symbolic tensor and an InputSpec. */
const isNameless = (object: object) =>
  'originalName' in object || 'sourceLayer' in object || 'maxNDim' in object;

/** Comparing more for each layer or weight could cost more than a replay saves. */
const valuesPerPart = 512;

const ignored = Symbol('ignored');
const change = 'the settings of a model or an optimiser have changed';

export class Snapshot implements State {
  reason: string | null = null;
  readonly tensors = new Set<Tensor>();
  readonly optimizer?: CountingOptimizer;
  private readonly objects: { object: object; values: unknown[] }[] = [];
  private readonly builtInFunctions = new Set<unknown>();
  /** The cells whose RNN drops their dropout masks at each call. `tf.layers.rnn` keeps them. */
  private readonly resetCells = new Set<unknown>();

  /** For training and evaluation, `compiled` is the root again. */
  constructor(
    root: object,
    private readonly compiled?: Compiled,
  ) {
    if (compiled) {
      this.optimizer = compiled.optimizer_ as CountingOptimizer;
      this.builtInFunctions = new Set(builtInLosses(compiled));
    }
    // Each object, with the name of the layer that led to it. A map's iterator visits new ones too.
    const reached = new Map([[root, classNameOf(root)]]);
    let room = 8 * valuesPerPart;
    for (const [object, holder] of reached) {
      room -= (object as unknown[]).length || Object.keys(object).length;
      if (room < 0) {
        this.reason ??= `${holder} holds more data than is worth comparing at each call`;
        break;
      }
      const isData = Array.isArray(object) || isPlainObject(object) || isNameless(object);
      if (!isData && !isBuiltIn(object, root)) {
        this.reason ??= `the class ${classNameOf(object)} is not built in`;
      }
      const owner = (!isData && Reflect.get(object, 'name')) || holder;
      for (const value of this.add(object, owner)) {
        if (isTensor(value)) this.tensors.add(value);
        else if (typeof value === 'function' && !this.builtInFunctions.has(value)) {
          this.reason ??= `${owner} has a function that is not built in, such as a custom loss`;
        } else if (typeof value === 'object' && value !== null && !reached.has(value)) {
          reached.set(value, owner);
          if ('inboundNodes' in value || 'originalName' in value) room += valuesPerPart;
        }
      }
    }
  }

  readonly guard = () => {
    for (const { object, values } of this.objects) {
      const now = Array.isArray(object) ? object : Object.values(object);
      if (now.length !== values.length) return change;
      for (let i = 0; i < now.length; i++) {
        if (!Object.is(now[i], values[i]) && values[i] !== ignored) return change;
      }
    }
    return null;
  };

  listenForNames(nameOps: NameOps): (() => void)[] {
    const layers = this.objects.flatMap(({ object }) => ('inboundNodes' in object ? object : []));
    return listenToLayers(layers, nameOps);
  }

  /** Notes an object's fields, and returns the values that it leads to. */
  private add(object: object, owner: string): unknown[] {
    if (Array.isArray(object)) {
      this.objects.push({ object, values: [...object] });
      return object;
    }
    const { cell, _stateful, _losses } = object as Record<string, unknown>;
    if (_stateful) this.reason ??= `${owner} is an RNN with state`;
    if (cell && classNameOf(object) !== 'RNN') this.resetCells.add(cell);
    // An optimiser adds this field at its first step, which is no change of its settings.
    if ('incrementIterations' in object) (object as CountingOptimizer).iterations_ ??= 0;
    const fieldRoles = Object.keys(object).map(roleOf);
    const values = Object.values(object).map((value, index) =>
      this.counts(object, fieldRoles[index]) ? value : ignored,
    );
    this.objects.push({ object, values });
    const next = values.filter((_, index) => fieldRoles[index] !== 'topology');
    for (const penalty of (this.compiled && (_losses as (() => Tensor)[])) || []) {
      const regularizer = regularizerOf(object, penalty);
      if (regularizer) this.builtInFunctions.add(penalty);
      next.push(regularizer);
    }
    return next;
  }

  private counts(object: object, role: Role): boolean {
    if (role === 'compiled') return object === this.compiled;
    if (role === 'training') return this.compiled !== undefined;
    return role === 'mask' ? !this.resetCells.has(object) : role !== 'unread';
  }
}
