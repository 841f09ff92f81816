import type { Option, Statistic, Status } from '../generated/backend.js';
import type { Op } from '../generated/ops.js';

/** The TypeScript view of src/backend.h. Addresses must be read with `>>> 0`. */
export interface WasmExports {
  tfx_error(): number;
  tfx_tensor_create(bytes: number): number;
  tfx_tensor_mark_constant(id: number): void;
  tfx_tensor_request(id: number): Status;
  tfx_tensor_poll(id: number): Status;
  tfx_tensor_data(id: number): number;
  tfx_tensor_release(id: number): void;
  tfx_tensor_retire(id: number): void;
  tfx_tensor_succeed(id: number): void;
  tfx_tensor_claim_former(id: number): number;
  tfx_record_buffer(words: number): number;
  tfx_record(words: number, count: number): Status;
  tfx_check(words: number, count: number): Status;
  tfx_replay(program: number, ids: number): Status;
  tfx_checked_inputs(op: Op): number;
  tfx_before_op(beginsCall: number): void;
  tfx_flush(): Status;
  tfx_advance(cycles: number): Status;
  tfx_set_option(option: Option, value: number): void;
  tfx_set_switches(text: number): void;
  tfx_statistic(statistic: Statistic): number;
  tfx_take_plan_text(): number;
  tfx_reset(): void;
}
