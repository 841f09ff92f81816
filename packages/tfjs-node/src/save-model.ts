import { randomUUID } from 'node:crypto';
import { renameSync, type Stats } from 'node:fs';
import { chmod, chown, mkdir, rm, stat, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { io } from '@tensorflow/tfjs';

function modelJson(artifacts: io.ModelArtifacts, weightsFile: string): string {
  const { weightSpecs = [], weightData: _, ...description } = artifacts;
  const weightsManifest = [{ paths: [weightsFile], weights: weightSpecs }];
  return JSON.stringify({ ...description, weightsManifest });
}

/** Who may use a file. */
type Access = Pick<Stats, 'mode'> & Partial<Pick<Stats, 'uid' | 'gid'>>;

const ownerOnly = 0o600;
const groupBits = 0o070;

/** A file that may exist, but cannot be looked at, is taken to be private. */
const accessTo = (file: string): Promise<Access | undefined> =>
  stat(file).catch(({ code }) => (code === 'ENOENT' ? undefined : { mode: ownerOnly }));

const succeeds = (work: Promise<void>) =>
  work.then(
    () => true,
    () => false,
  );

/** Writes a new file through to the disk. It is never open to more people than `access` allows. */
async function writeDraft(file: string, content: string | Uint8Array, access?: Access) {
  // Node's permission model refuses fsync, but lets a file be opened for synchronous writes.
  const durably = process.permission ? { flag: 'as' } : { flush: true };
  await writeFile(file, content, { ...durably, mode: access && ownerOnly });
  if (!access) return;
  const { mode, uid = -1, gid = -1 } = access;
  // Only root may give a file away, and some file systems have neither owners nor modes.
  const hasGroup =
    (await succeeds(chown(file, uid, gid))) || (await succeeds(chown(file, -1, gid)));
  await succeeds(chmod(file, mode & 0o777 & ~(hasGroup ? 0 : groupBits)));
}

/**
 * Two files cannot be replaced at once. So model.json first points to a spare copy of the weights,
 * while weights.bin is replaced. Wherever this stops, the folder holds a whole model, old or new.
 */
async function replaceModel(folder: string, artifacts: io.ModelArtifacts): Promise<void> {
  const weights = new Uint8Array(io.CompositeArrayBuffer.join(artifacts.weightData));
  const id = randomUUID();
  const spareName = `weights-${id}.bin`;
  const spare = join(folder, spareName);
  await mkdir(folder, { recursive: true });
  const jsonAccess = await accessTo(join(folder, 'model.json'));
  // A converted model keeps its weights under other names.
  const weightsAccess = (await accessTo(join(folder, 'weights.bin'))) ?? jsonAccess;
  const replacements = [
    { name: 'model.json', content: modelJson(artifacts, spareName), access: jsonAccess },
    { name: 'weights.bin', content: weights, access: weightsAccess },
    { name: 'model.json', content: modelJson(artifacts, 'weights.bin'), access: jsonAccess },
  ].map((file, step) => ({ ...file, draft: join(folder, `.${id}-${step}.tmp`) }));

  let done = 0;
  try {
    await writeDraft(spare, weights, weightsAccess);
    for (const { draft, content, access } of replacements) await writeDraft(draft, content, access);
    // These are synchronous, so that two saves into one folder do not interleave.
    for (const { draft, name } of replacements) {
      renameSync(draft, join(folder, name));
      done++;
    }
  } catch (error) {
    // After the first step the new model is saved, if only with the spare weights.
    if (done === 0) throw error;
  } finally {
    const litter = replacements.slice(done).map(({ draft }) => draft);
    if (done === 0 || done === replacements.length) litter.push(spare);
    await Promise.allSettled(litter.map((file) => rm(file)));
  }
}

export async function saveModel(
  folder: string,
  artifacts: io.ModelArtifacts,
): Promise<io.SaveResult> {
  // This also refuses a topology that is not JSON.
  const modelArtifactsInfo = io.getModelArtifactsInfoForJSON(artifacts);
  await replaceModel(folder, artifacts).catch((cause: NodeJS.ErrnoException) => {
    const reason = cause.code === 'EEXIST' ? 'it is a file, not a folder' : cause.message;
    throw new Error(`The model was not saved to ${folder}: ${reason}`, { cause });
  });
  return { modelArtifactsInfo };
}
