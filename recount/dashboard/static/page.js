window.recount = {
  // Sets a Gradio component's value to the `data-NAME` attribute of each clicked element, and fires `input`.
  relayClicks(name, element, props, trigger) {
    document.addEventListener("click", (event) => {
      const clicked = event.target.closest?.(`[data-${name}]`);
      if (!clicked || !element.isConnected) return;
      const { confirm: confirmText, prompt: promptText, defaultValue } = clicked.dataset;
      if (confirmText && !confirm(confirmText)) return;
      const reply = promptText ? prompt(promptText, defaultValue) : "";
      if (reply === null) return;
      props.value = clicked.dataset[name] + (promptText ? ` ${reply}` : "");
      trigger("input");
      if (name === "page") document.querySelector("#filters").scrollIntoView({ block: "nearest" });
    });
  },

  // Returns an event's inputs, with the first replaced by the values of the fields inside `selector`.
  withFormData(selector, [, ...otherInputs]) {
    const form = {};
    for (const field of document.querySelectorAll(`${selector} [name]`)) {
      if (field.type === "checkbox" && !field.checked) continue;
      (form[field.name] ??= []).push(field.value);
    }
    return [form, ...otherInputs];
  },

  // Shows `message` as text until the next click or key press.
  showError(message) {
    recount.hideError();
    const banner = Object.assign(document.createElement("p"), { id: "error-banner", role: "alert" });
    banner.textContent = message;
    document.querySelector(".gradio-container").append(banner);
  },

  hideError: () => document.getElementById("error-banner")?.remove(),

  // Replaces the address's parameters in `names` with those of `query`, so that a reload or a link restores them.
  setQuery(query, names) {
    const url = new URL(location);
    for (const name of names) url.searchParams.delete(name);
    for (const [name, value] of new URLSearchParams(query)) url.searchParams.set(name, value);
    history.replaceState(null, "", url);
    // The page of a Space copies this to its own address. A browser delivers it to no other origin.
    if (parent !== window) parent.postMessage({ queryString: `?${query}` }, "https://huggingface.co");
  },
};

document.addEventListener("click", (event) => {
  const name = event.target.closest?.("[data-tab]")?.dataset.tab;
  if (!name) return;
  event.preventDefault();
  document.querySelector(`[role=tab][data-tab-id="${name}"]`).click();
});

// Gradio displays no error from an event that bypasses its queue, so failed event requests are reported here.
const nativeFetch = window.fetch;
window.fetch = async (resource, options) => {
  if (!String(resource).includes("/gradio_api/run/")) return nativeFetch(resource, options);
  const response = await nativeFetch(resource, options).catch((error) => {
    recount.showError("The server cannot be reached.");
    throw error;
  });
  if (!response.ok) {
    const { error, detail } = await response.clone().json().catch(() => ({}));
    // `error` is HTML-escaped by `translate_errors`.
    const message = error ? new DOMParser().parseFromString(error, "text/html").body.textContent : detail;
    const fallback = `The request failed with HTTP status ${response.status}. The server's log has the cause.`;
    recount.showError(typeof message === "string" ? message : fallback);
  }
  return response;
};
for (const type of ["click", "keydown"]) document.addEventListener(type, recount.hideError, { capture: true });

for (const [type, selector] of [["change", "[data-auto-submit]"], ["click", "[data-reread]"]]) {
  document.addEventListener(type, (event) => event.target.closest?.(selector) && document.querySelector("#reread").click());
}

// Keyboard shortcuts of the Review view. Auto-repeat, or a key typed into a control, must not label an unread answer.
document.addEventListener("keydown", (event) => {
  if (event.repeat || event.ctrlKey || event.metaKey || event.altKey) return;
  if (event.target.closest("input:not(#review-share *), textarea, select, [role=listbox]")) return;
  const key = event.key?.toLowerCase();
  const button = document.getElementById(`key-${{ r: "c", w: "i" }[key] ?? key}`);
  if (button?.offsetParent) button.click();
});
