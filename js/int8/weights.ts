import type { Tensor } from '@tensorflow/tfjs-core';
import { idOf } from '../tfjs/precision.js';

export interface Weight {
  name: string;
  dataId: object;
  size: number;
}

export interface WeightedModel {
  /** A LayersModel lists variables, and a GraphModel has its constants by name. */
  weights?: { name: string; read(): Tensor }[] | Record<string, Tensor[]>;
}

/** The matrices and filters of a model. Returns `known` itself if they still have those values. */
export function currentWeights({ weights = [] }: WeightedModel, known?: Weight[]): Weight[] {
  const found: Weight[] = [];
  const add = (name: string, tensor: Tensor) => {
    const { dtype, rank, size } = tensor;
    if (dtype === 'float32' && rank >= 2) found.push({ name, dataId: idOf(tensor), size });
  };
  if (Array.isArray(weights)) for (const variable of weights) add(variable.name, variable.read());
  else for (const name in weights) add(name, weights[name][0]);
  const isKnown = ({ dataId }: Weight, index: number) => dataId === known?.[index].dataId;
  return known?.length === found.length && found.every(isKnown) ? known : found;
}
