// @ts-check
// Keeps every file of the page, so that it works offline. A new version takes over once the old one's tabs are closed.

/** @type {any} */
const worker = self;
// Other pages may share this host, and with it the list of caches.
const PREFIX = `musicality ${worker.registration.scope} `;
const CACHE = PREFIX + SITE.version;

async function install() {
  const cache = await caches.open(CACHE);
  const tabs = await worker.clients.matchAll({ includeUncontrolled: true });
  const total = Object.values(SITE.sizes).reduce((sum, size) => sum + size);
  let received = 0;
  await Promise.all(Object.keys(SITE.sizes).map(async (path) => {
    // An earlier try may have been cut off after this file.
    if (await cache.match(path)) return (received += SITE.sizes[path]);
    // A name in assets/ changes with its content, so an earlier version's copy will do.
    const isHashed = path.startsWith("assets/");
    const response = (isHashed && await caches.match(path)) || await fetch(path, { cache: isHashed ? "default" : "no-cache" });
    let length = 0;
    await response.clone().body?.pipeTo(new WritableStream({
      write(chunk) {
        length += chunk.length;
        received += chunk.length;
        for (const tab of tabs) tab.postMessage(received / total);
      },
    }));
    // A host or a Wi-Fi portal may answer with some other page, which must not be kept for good.
    if (!response.ok || (isHashed && length !== SITE.sizes[path])) throw new Error(`could not load ${path}`);
    // A browser refuses a redirected response as a page, and some hosts redirect index.html.
    await cache.put(path, response.redirected ? new Response(response.body, response) : response);
  }));
}

async function activate() {
  const outdated = (await caches.keys()).filter((name) => name.startsWith(PREFIX) && name !== CACHE);
  await Promise.all([worker.clients.claim(), ...outdated.map((name) => caches.delete(name))]);
}

/** @param {Request} request */
async function answer(request) {
  const path = request.url.split(/[?#]/)[0].replace(/\/$/, "/index.html");
  return await caches.match(path, { cacheName: CACHE, ignoreVary: true }) ?? fetch(request);
}

worker.oninstall = (/** @type {any} */ event) => event.waitUntil(install());
worker.onactivate = (/** @type {any} */ event) => event.waitUntil(activate());
worker.onfetch = (/** @type {any} */ event) => event.respondWith(answer(event.request));
