import { writeFileSync } from 'node:fs';
import { nodeTests, runNodeTest } from './node-tests.js';
import { operatorTable, operatorTableFile } from './operator-table.js';

const results = [];
for (const test of await nodeTests()) results.push({ ...test, ...(await runNodeTest(test)) });
writeFileSync(operatorTableFile, await operatorTable(results));
