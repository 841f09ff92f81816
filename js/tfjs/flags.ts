import { type Environment, env } from '@tensorflow/tfjs-core';
import { TileWidth } from '../generated/backend.js';
import { favoursLargeTiles, hasRelaxedSimd, hasSimd } from '../loader/features.js';
import { canShareMemory } from '../loader/host.js';

const deferralFlag = 'WASM_DEFERRED_EXECUTION';
export const largeTilesFlag = 'WASM_LARGE_TILES';
const printPlanFlag = 'WASM_PRINT_PLAN';
export const relaxedFlag = 'WASM_HAS_RELAXED_SIMD_SUPPORT';
export const simdFlag = 'WASM_HAS_SIMD_SUPPORT';
export const splitFlag = 'WASM_SPLIT_EVERY_OP';
export const threadsFlag = 'WASM_HAS_MULTITHREAD_SUPPORT';
const wideTilesFlag = 'WASM_WIDE_TILES';
export const yieldingFlag = 'WASM_YIELDING_READS';

export function registerFlags(environment: Environment): void {
  environment.registerFlag(simdFlag, hasSimd);
  environment.registerFlag(relaxedFlag, hasRelaxedSimd);
  environment.registerFlag(largeTilesFlag, favoursLargeTiles);
  environment.registerFlag(wideTilesFlag, () => 'auto');
  environment.registerFlag(threadsFlag, canShareMemory);
  environment.registerFlag(deferralFlag, () => true);
  environment.registerFlag(printPlanFlag, () => false);
  environment.registerFlag(splitFlag, () => false);
  environment.registerFlag(yieldingFlag, () => true);
}

export function wantedTileWidth(): TileWidth {
  const wide = env().get(wideTilesFlag);
  if (wide === 'auto') return TileWidth.timedWidth;
  if (typeof wide === 'boolean') return wide ? TileWidth.wideWidth : TileWidth.narrowWidth;
  throw new Error(`${wideTilesFlag} must be true, false or 'auto', not ${wide}`);
}

// Every kernel asks for these two. `getBool` looks up a name that varies, which is slow.
export const defers = () => env().getFlags()[deferralFlag] ?? env().getBool(deferralFlag);
export const printsPlans = () =>
  (env().getFlags()[printPlanFlag] ?? env().getBool(printPlanFlag)) as boolean | 'times';
