// This script leaves the login page as soon as the browser's login works again, so a display needs nobody's help.
"use strict";

const RETRY_MS = 5000;

setInterval(async () => {
  const response = await request("live").catch(() => null);
  if (response?.ok) location.reload();
}, RETRY_MS);
