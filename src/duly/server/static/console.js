// A second click would cancel the page that the first has asked for, and with it a key that is shown only once.
document.addEventListener("submit", (event) => {
  const form = event.target;
  if (event.defaultPrevented || form.method !== "post") return;
  if (form.sent) event.preventDefault();
  form.sent = true;
  setTimeout(() => (form.sent = false), 5000);
});
addEventListener("pageshow", (event) => event.persisted && location.reload());
