(() => {
  // The shadow root excludes the page's styles, including Plotly's, so the required rules are repeated here.
  const STYLE = `
    .frame { position: absolute; inset: 0; }
    .main-svg { position: absolute; top: 0; left: 0; pointer-events: none; }
    .draglayer { pointer-events: all; }
    .scatterlayer .trace { transition: opacity .12s; }
    .focused .scatterlayer .trace:not(.focus) { opacity: .15 !important; }
    .focus .js-line { stroke-width: 3px !important; stroke-opacity: 1 !important; }`;

  const plotlyLoaded = new Promise((resolve) => {
    if (window.Plotly) resolve();
    document.addEventListener("load", (event) => event.target.id === "rc-plotly" && resolve(), true);
  });

  // Renders the Plotly figure in the `figure` attribute at the element's current size.
  class RecountPlot extends HTMLElement {
    static observedAttributes = ["figure"];

    constructor() {
      super();
      this.attachShadow({ mode: "open" }).innerHTML = `<style>${STYLE}</style><div class="frame"></div>`;
      this.frame = this.shadowRoot.lastChild;
      this.resizeObserver = new ResizeObserver(() => this.renderFigure());
    }

    connectedCallback() {
      this.resizeObserver.observe(this);
    }

    disconnectedCallback() {
      this.resizeObserver.disconnect();
    }

    attributeChangedCallback(_name, oldValue) {
      if (oldValue !== null) this.renderFigure();
    }

    async renderFigure() {
      await plotlyLoaded;
      const { clientWidth: width, clientHeight: height } = this;
      if (!width || !height) return;
      const { data, layout } = JSON.parse(this.getAttribute("figure"));
      await Plotly.react(this.frame, data, { ...layout, width, height }, { displayModeBar: false });
    }

    highlightLine(line) {
      this.frame.classList.toggle("focused", line !== undefined);
      for (const trace of this.frame.querySelectorAll(".scatterlayer .trace")) {
        trace.classList.toggle("focus", trace.classList.contains(`trace${line}`));
      }
    }
  }
  customElements.define("recount-plot", RecountPlot);

  // On hover or focus, highlight the model's line and its rows in both columns.
  let highlightedRow = null;
  function highlightRow(event) {
    const row = event.target.closest?.("[data-line]") ?? null;
    if (row === highlightedRow) return;
    for (const [target, line] of [[highlightedRow, undefined], [row, row?.dataset.line]]) {
      const chart = target?.closest(".rc-slope-chart");
      chart?.querySelector("recount-plot").highlightLine(line);
      chart?.querySelectorAll("[data-line]").forEach((other) => {
        other.classList.toggle("rc-highlighted", other.dataset.line === line);
      });
    }
    highlightedRow = row;
  }
  document.addEventListener("pointerover", highlightRow);
  document.addEventListener("focusin", highlightRow);
})();
