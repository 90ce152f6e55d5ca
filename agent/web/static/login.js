// This script leaves the login page as soon as the browser's login works again, so a display needs nobody's help.
"use strict";

const RETRY_MS = 5000;

async function leaveIfLoggedIn() {
  const response = await request("live").catch(() => null);
  if (response?.ok) location.reload();
}

// A link from another site, as in a mail, arrives without the login's cookie. This page's own requests have it.
if (performance.getEntriesByType("navigation")[0]?.type !== "reload") leaveIfLoggedIn();
setInterval(leaveIfLoggedIn, RETRY_MS);
