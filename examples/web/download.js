/**
 * Like `fetch`, but it reads the whole body and tells `onProgress` of each piece, as
 * `{received, total}` in bytes. It throws unless the answer is the file. TensorFlow.js would
 * take an error page for weights.
 */
export async function download(url, onProgress) {
  const explain = (error) => {
    throw new Error(`${url} did not arrive (${error.message})`);
  };
  const response = await fetch(url).catch(explain);
  const { ok, status, headers, body } = response;
  if (!ok) throw new Error(`${url} gave status ${status}`);
  if (headers.get('Content-Type')?.startsWith('text/html')) {
    throw new Error(`${url} gave a web page in place of the file`);
  }
  // The length of a compressed answer is not the file's.
  const total = headers.has('Content-Encoding') ? 0 : Number(headers.get('Content-Length'));
  const pieces = [];
  const reader = body.getReader();
  for (let received = 0; ; ) {
    const { done, value } = await reader.read().catch(explain);
    if (done) return new Response(new Blob(pieces), { headers });
    pieces.push(value);
    received += value.length;
    onProgress({ received, total });
  }
}
