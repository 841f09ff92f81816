// Usage: npm run demo [-- PORT]
import { showcaseRoutes } from './routes.js';
import { serve } from './server.js';

try {
  const { url } = await serve(await showcaseRoutes(), Number(process.argv[2] ?? 8080));
  console.log(`The showcase is at ${url} (Ctrl+C stops it).`);
} catch (error) {
  const advice = error.code === 'EADDRINUSE' ? '\nName another port: npm run demo -- 8081' : '';
  console.error(`error: ${error.message}${advice}`);
  process.exitCode = 1;
}
