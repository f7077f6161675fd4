for (const figure of document.querySelectorAll("figure")) {
  const audio = figure.querySelector("audio"), track = figure.querySelector(".track"), head = track.firstChild;
  const follow = () => {
    head.style.display = audio.ended ? "none" : "block";
    head.style.left = `${100 * audio.currentTime / audio.duration}%`;
    if (!audio.paused) requestAnimationFrame(follow);
  };
  audio.onplay = () => {
    for (const other of document.querySelectorAll("audio")) if (other !== audio) other.pause();
    follow();
  };
  track.onclick = event => {
    const box = track.getBoundingClientRect();
    audio.currentTime = (audio.duration || 0) * (event.clientX - box.left) / box.width;
    // Playing another excerpt at once rejects this promise, which is no error.
    audio.play().catch(error => { if (error.name !== "AbortError") throw error; });
  };
}

const headings = document.querySelectorAll(".sortable thead th");
let column = 0;
for (const heading of headings) {
  const own = column, body = heading.closest("table").tBodies[0];
  column += heading.colSpan;
  heading.onclick = () => {
    const sign = heading.getAttribute("aria-sort") === "ascending" ? -1 : 1;
    for (const other of headings) other.removeAttribute("aria-sort");
    heading.setAttribute("aria-sort", sign > 0 ? "ascending" : "descending");
    const text = row => row.cells[own].textContent, value = row => parseFloat(text(row));
    const byName = (a, b) => sign * text(a).localeCompare(text(b), undefined, { numeric: true });
    // Classes without a score come last in either order.
    const byValue = (a, b) => isNaN(value(a)) - isNaN(value(b)) || sign * (value(a) - value(b)) || 0;
    body.append(...[...body.rows].sort(own ? byValue : byName));
  };
}
