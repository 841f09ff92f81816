/** Renders the README, and all that it links to, as pages of the site. */

import { existsSync } from 'node:fs';
import { cp, mkdir, readFile, writeFile } from 'node:fs/promises';
import { dirname, join, posix } from 'node:path';
import { Marked } from 'marked';
import { gfmHeadingId } from 'marked-gfm-heading-id';

const asHtml = (path) => path.replace(/\.md$/, '.html');

/** Gives a page's HTML, and the files that it links to, as paths from the checkout's root. */
function render(path, source) {
  const linked = [];
  const markdown = new Marked(gfmHeadingId(), {
    walkTokens(token) {
      // This leaves out addresses with a scheme, and links within the page.
      const [file] = token.href?.match(/^[^:#]+(?=#|$)/) ?? [];
      if (!file) return;
      linked.push(posix.join(posix.dirname(path), file));
      token.href = asHtml(file) + token.href.slice(file.length);
    },
  });
  return { content: markdown.parse(source), linked };
}

/** Each file keeps the path that it has in the checkout, so that relative links hold. */
export async function renderManual(checkout, site) {
  const template = await readFile(new URL('page/manual.html', import.meta.url), 'utf8');
  const paths = new Set(['README.md']);
  for (const path of paths) {
    const [source, target] = [join(checkout, path), join(site, asHtml(path))];
    if (!path.endsWith('.md')) {
      await cp(source, target, { recursive: true });
      continue;
    }
    const { content, linked } = render(path, await readFile(source, 'utf8'));
    for (const file of linked) if (existsSync(join(checkout, file))) paths.add(file);
    const heading = content.match(/<h1.*?>(.*?)<\/h1>/)?.[1].replace(/<.*?>/g, '') ?? path;
    const title = path === 'README.md' ? 'Manual' : heading;
    const fields = { title, content, root: posix.relative(`/${posix.dirname(path)}`, '/') || '.' };
    const html = template.replace(/{{(\w+)}}/g, (_, name) => fields[name]);
    await mkdir(dirname(target), { recursive: true });
    await writeFile(target, html);
  }
}
