import type { Environment } from '@tensorflow/tfjs-core';

export const deferralFlag = 'WASM_DEFERRED_EXECUTION';
export const largeTilesFlag = 'WASM_LARGE_TILES';
export const printPlanFlag = 'WASM_PRINT_PLAN';
export const splitFlag = 'WASM_SPLIT_EVERY_OP';
export const yieldingFlag = 'WASM_YIELDING_READS';

export function registerRuntimeFlags(environment: Environment): void {
  environment.registerFlag(deferralFlag, () => true);
  environment.registerFlag(printPlanFlag, () => false);
  environment.registerFlag(splitFlag, () => false);
  environment.registerFlag(yieldingFlag, () => true);
}
